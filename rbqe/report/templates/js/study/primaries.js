// A new primary against the old. It mirrors study/tables/primaries.py.

Object.assign(TABLES, {
  primaries(findings) {
    const rows = pairsOf(findings).flatMap(([pair, places]) =>
      pairedMeasures(pair, places, findings.choices.threshold),
    );
    for (const family of groupedBy(rows, (row) => row.measure).values()) {
      holm(family.map((row) => row.p_value)).forEach((p_holm, index) => Object.assign(family[index], { p_holm }));
    }
    return rows;
  },

  primary_groups(findings) {
    return pairsOf(findings).flatMap(([pair, places]) => {
      const named = places.filter((place) => pair.group[place] >= 0 && !pair.truth_empty[place]);
      const groups = sortedBy([...groupedBy(named, (place) => pair.group[place])], ([code]) => code);
      const means = (own) => ({ old: mean(at(pair.old, own)), new: mean(at(pair.new, own)) });
      return largestLossFirst(
        pair,
        groups.map(([code, own]) => ({ group: pair.group_names[code], n: own.length, ...means(own) })),
      );
    });
  },

  got_worse(findings) {
    const { threshold } = findings.choices;
    return pairsOf(findings).flatMap(([pair, places]) => {
      const rows = places.map((place) => ({
        dataset: pair.datasets[pair.dataset[place]],
        image: pair.images[place],
        group: pair.group_names[pair.group[place]] ?? "",
        old: pair.old[place],
        new: pair.new[place],
        new_failure: pair.estimate ? null : pair.new[place] < threshold && pair.old[place] >= threshold,
      }));
      return largestLossFirst(
        pair,
        rows.filter((row) => row.old - row.new > LIMITS.NOTABLE_CHANGE || row.new_failure),
      );
    });
  },
});

/** Each pair of primaries with its frames in the chosen data set. The pairs exist only for the class of the command. */
function pairsOf({ choices }) {
  if (STUDY.pairs.length && choices.class !== STUDY.opening.class)
    throw new LeftOut("run the command below to compare the primaries on this class");
  return STUDY.pairs.map((pair) => [pair, placesIn(pair, choices.dataset)]).filter(([, places]) => places.length);
}

const pairKey = ({ primary, against, estimate }) => ({ primary, against, estimate });

function largestLossFirst(pair, rows) {
  const compared = rows.map((row) => ({ ...pairKey(pair), ...row, difference: row.new - row.old }));
  return sortedBy(compared, (row) => Math.round(row.difference * 1e12));
}

function pairedMeasures(pair, places, threshold) {
  const [objects, blanks] = [0, 1].map((empty) => places.filter((place) => pair.truth_empty[place] === empty));
  const rates = [
    [LIMITS.FAILURE_RATE, objects, (dice) => Number(dice < threshold), -1],
    [LIMITS.FALSE_ALARM_RATE, blanks, (dice) => Number(dice < 1), -1],
  ];
  const measures = pair.estimate
    ? [[LIMITS.MEAN_AGREEMENT, objects, Number, 1]]
    : [[LIMITS.MEAN_DICE, objects, Number, 1], ...rates];
  return measures
    .filter(([, frames]) => frames.length)
    .map(([measure, frames, value, direction]) => {
      const [old, now] = [pair.old, pair.new].map((values) => at(values, frames).map((own) => value(own)));
      const differences = now.map((own, item) => own - old[item]);
      const groups = frames.some((place) => pair.group[place] >= 0) ? groupsOf(pair, frames) : null;
      const [better, worse] = [direction, -direction].map((sign) =>
        sum(differences.map((own) => sign * own > LIMITS.NOTABLE_CHANGE)),
      );
      const counts = { n: frames.length, groups: groups?.values.length, better, worse, referees: pair.referees };
      return {
        ...pairKey(pair),
        measure,
        ...counts,
        old: mean(old),
        new: mean(now),
        ...pairedDifference(differences, groups),
      };
    });
}
