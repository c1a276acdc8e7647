// The rows of each table. It mirrors study/tables/.

const NO_SIGNAL = "no frame has a value of this signal";
const NO_OTHER_SIGNAL = "there is no other signal of this kind";

/** The thresholds of the command, and the one that the reader chose. */
const thresholdsOf = (findings) => sortedBy(unique([...STUDY.thresholds, findings.choices.threshold]), Number);

/** Each contender with its images, where it has any. */
function samples(findings, scores = findings.contenders) {
  findings.requireTruth();
  return scores.map((score) => [score, findings.images(score)]).filter(([, places]) => places?.length);
}

function emptiesOf(findings, score) {
  const empties = [findings.run.primary_empty, findings.referee(score.referee).empty];
  if (empties.includes(null)) throw new LeftOut("the table lacks the primary_empty or the referee_empty column");
  return empties;
}

const TABLES = {
  referees(findings) {
    const scores = findings.referees.length ? [...findings.refereeScores, ...findings.mainScores] : findings.rivals;
    return some(
      sortedBy(
        findings.select(scores),
        (row) => row.coupled,
        (row) => -row.roc_auc,
      ),
      NO_SIGNAL,
    );
  },

  subsets(findings) {
    const subsets = Object.keys(findings.run.subsets).filter((name) => name !== findings.choices.subset);
    return some(findings.select(findings.mainScores, { subsets }), "there is no other subset");
  },

  tests: (findings) => some(findings.comparisons, "there are no two uncoupled scores to compare"),
  signal_tests: (findings) => some(findings.signalTests, NO_OTHER_SIGNAL),
  descriptors: (findings) =>
    some(findings.select(findings.scores.filter((score) => score.referee)), "the table has no referee"),

  best_descriptor(findings) {
    const rows = TABLES.descriptors(findings).filter((row) => !absent(row.roc_auc));
    if (unique(rows.map((row) => row.signal)).length < 2) throw new LeftOut(NO_OTHER_SIGNAL);
    return [...groupedBy(rows, (row) => row.referee).values()].map((own) => bestBy(own, (row) => row.roc_auc));
  },

  youden: (findings) =>
    some(
      findings.select(findings.contenders).filter((row) => !absent(row.cutoff)),
      "there are too few failures or successes",
    ),

  thresholds(findings) {
    const rows = findings.select(findings.contenders, { thresholds: thresholdsOf(findings), intervals: false });
    if (thresholdsOf(findings).length < 2) throw new LeftOut("only one threshold was asked for");
    return some(rows, NO_SIGNAL);
  },

  baselines(findings) {
    findings.requireTruth();
    some(findings.baselines, "the table has no baseline column, such as soft_dice_confidence");
    return findings.select([...findings.refereeScores, ...findings.baselines]);
  },

  datasets: (findings) =>
    some(findings.select(findings.contenders, { strata: findings.datasets }), "there is only one data set"),
  sizes: (findings) =>
    some(
      findings.select(findings.contenders, { strata: Object.keys(LIMITS.SIZES) }),
      "the table has no truth_area_share column",
    ),
  distinct: (findings) =>
    some(findings.select(findings.contenders, { strata: ["distinct"] }), "no frame is known to repeat another"),

  cost(findings) {
    return findings.select([...findings.refereeScores, ...findings.baselines]).map((row) => {
      const [extra_passes, extra_ms] = findings.score(row.referee, row.signal).cost;
      return { ...row, extra_passes, extra_ms };
    });
  },

  // Counts and means of the images themselves.

  primary_quality(findings) {
    findings.requireTruth();
    const { run, judged, choices } = findings;
    const datasets = [...groupedBy(judged, (place) => findings.datasetOf(place))];
    const parts = datasets.some(([name]) => name)
      ? datasets.map(([name, places]) => [findings.datasetLabel(name), places])
      : [];
    return [...parts, ["all", judged]].map(([dataset, places]) => ({
      dataset,
      n: places.length,
      failures: sum(places.map((place) => findings.dice[place] < choices.threshold)),
      primary_empty: run.primary_empty && sum(at(run.primary_empty, places)),
      ...Object.fromEntries(Object.entries(run.truth).map(([name, values]) => [name, knownMean(at(values, places))])),
    }));
  },

  emptiness(findings) {
    findings.requireTruth();
    const subset = findings.choices.subset !== "all" && "benchmark" in findings.run.subsets ? "benchmark" : "all";
    const kinds = { both: [1, 1], "primary only": [1, 0], "referee only": [0, 1], neither: [0, 0] };
    return some(findings.refereeScores, "the table has no referee").flatMap((score) => {
      const empties = emptiesOf(findings, score);
      return Object.entries(kinds).map(([empty, wanted]) => {
        const places = findings
          .images(score, subset)
          .filter((place) => empties.every((own, side) => own[place] === wanted[side]));
        const failed = places.map((place) => findings.dice[place] < findings.choices.threshold);
        return {
          ...findings.named(score),
          subset,
          empty,
          n: failed.length,
          failures: sum(failed),
          failure_rate: mean(failed),
        };
      });
    });
  },

  polyp_free(findings) {
    const blank = some(
      findings.places.filter((place) => findings.run.truth_empty[place]),
      "no frame has an empty truth",
    );
    const rows = findings.refereeScores.flatMap((score) => {
      const [places, [primary, referee]] = [blank.filter((place) => has(score, place)), emptiesOf(findings, score)];
      const cutoff = -quality(score.signal, findings.hasTruth ? findings.select([score])[0].cutoff : NaN);
      const flagged = (place) => (absent(cutoff) ? NaN : findings.risk(score, place) >= cutoff);
      const rate = (test) => mean(places.map(test));
      const row = {
        ...findings.named(score),
        n: places.length,
        primary_false_alarm_rate: rate((place) => !primary[place]),
        referee_false_alarm_rate: rate((place) => !referee[place]),
        review_rate: rate((place) =>
          primary[place] || referee[place] ? primary[place] !== referee[place] : flagged(place),
        ),
        nothing_found_rate: rate((place) => primary[place] && referee[place]),
      };
      return places.length ? row : [];
    });
    return some(rows, "no referee has scored the frames with an empty truth");
  },

  distribution(findings) {
    const rows = findings.contenders.flatMap((score) => {
      const places = findings.hasTruth ? findings.images(score) : findings.places.filter((place) => has(score, place));
      if (!places) return [];
      const values = at(
        score.values,
        places.filter((place) => !findings.nothingFound(score, place)),
      );
      return {
        ...findings.named(score),
        ...(findings.hasTruth && { subset: findings.choices.subset }),
        n: values.length,
        nothing_found: places.length - values.length,
        mean: mean(values),
        ...Object.fromEntries(LIMITS.PERCENTILES.map((percent) => [`p${percent}`, quantile(values, percent / 100)])),
      };
    });
    return some(rows, NO_SIGNAL);
  },

  // Review.

  workload(findings, percents = LIMITS.CATCH_PERCENTS) {
    const rows = samples(findings).flatMap(([score, places]) => {
      const [roc, n] = [findings.roc(score, places), places.length];
      const shared = { ...findings.named(score), subset: findings.choices.subset, n, failures: roc.failures };
      return (roc.failures ? percents : []).map((percent) => {
        const { reviewed, caught } = roc.toReview(percent);
        return { ...shared, catch: percent / 100, reviewed, review_share: reviewed / n, caught };
      });
    });
    return some(rows, "there is no failure");
  },

  risk_coverage(findings, coverages = LIMITS.COVERAGES) {
    const rows = samples(findings).flatMap(([score, places]) => {
      const roc = findings.roc(score, places);
      const [means, rates] = [at(findings.dice, places), roc.failed].map((values) =>
        retainedMeans(values, roc.risk, coverages),
      );
      return coverages.map((coverage, index) => {
        const n = retained(places.length, coverage);
        const failures_caught = Math.abs(Number((1 - (rates[index] * n) / roc.failures).toFixed(12)));
        return {
          ...findings.named(score),
          subset: findings.choices.subset,
          coverage,
          n,
          mean_dice: means[index],
          failure_rate: rates[index],
          failures_caught,
        };
      });
    });
    return some(rows, "this subset has no frames");
  },

  worst_first: (findings) => (findings.hasTruth ? trustedFailures(findings) : worstScores(findings)),

  // Several runs.

  seeds(findings) {
    const seeds = STUDY.runs.filter((run) => run.primary === findings.run.primary && run.class === findings.run.class);
    const judged = seeds
      .map(({ seed }) => findingsFor({ ...findings.choices, seed }))
      .filter((each) => each.hasTruth && each.contenders.length);
    const rows =
      judged.length < 2
        ? []
        : judged.flatMap((each) => each.select(each.contenders, { thresholds: thresholdsOf(each), intervals: false }));
    return [
      ...groupedBy(rows, (row) => JSON.stringify([row.referee, row.signal, row.subset, row.threshold])).values(),
    ].map((own) => {
      const { referee, signal, label, subset, threshold } = own[0];
      const [row, enough] = [{ referee, signal, label, subset, threshold }, own.filter((each) => !tooFew(each))];
      for (const name of ["roc_auc", "augrc", "primary_dice", "referee_dice"]) {
        const values = (name === "roc_auc" ? enough : own).map((each) => each[name]).filter((value) => !absent(value));
        Object.assign(row, {
          [`${name}_mean`]: mean(values),
          [`${name}_sd`]: values.length > 1 ? Math.sqrt(variance(values)) : NaN,
        });
      }
      return { ...row, seeds: enough.length };
    });
  },

  classes(findings) {
    const names = unique(STUDY.runs.map((run) => run.class));
    return (names.length > 1 ? names : []).flatMap((name) => {
      const each = findingsFor({ ...findings.choices, class: name });
      if (!each?.contenders.length) return [];
      const medians = TABLES.distribution(each).map(({ referee, signal, label, p50 }) => ({
        referee,
        signal,
        label,
        class: name ?? LIMITS.WORST_CLASS,
        median_score: p50,
      }));
      const median = (row) => medians.find((own) => own.referee === row.referee && own.signal === row.signal);
      return each.hasTruth ? each.select(each.contenders).map((row) => ({ ...row, ...median(row) })) : medians;
    });
  },

  best_referees(findings) {
    const primaries = Object.entries(STUDY.primaries);
    return (primaries.length > 1 ? primaries : []).flatMap(([primary, { seed }]) => {
      const best = findingsFor({ ...findings.choices, primary, seed })?.ranked[0];
      return best ? { primary, seed, ...best } : [];
    });
  },
};

const frameOf = (findings, place) => ({
  dataset: findings.datasetOf(place),
  image: findings.run.images[place],
  true_dice: findings.dice[place],
});

function trustedFailures(findings) {
  const { lead, dice, choices } = findings;
  const [places, risk] = [findings.images(lead) ?? [], (place) => findings.risk(lead, place)];
  const failed = some(
    places.filter((place) => dice[place] < choices.threshold),
    "there is no failure",
  );
  const [cutoff, risks] = [-quality(lead.signal, findings.select([lead])[0].cutoff), ranking(places.map(risk))];
  const counts = totals(risks);
  const lessRisky = new Map(cumulative(counts).map((total, level) => [risks.values[level], total - counts[level]]));
  return sortedBy(failed, risk, (place) => dice[place]).map((place) => ({
    ...frameOf(findings, place),
    ...findings.named(lead),
    subset: choices.subset,
    score: lead.values[place],
    missed: risk(place) < cutoff,
    review_share: 1 - lessRisky.get(risk(place)) / places.length,
  }));
}

function worstScores(findings) {
  const independent = findings.mainScores.filter((score) => findings.independent.includes(score.referee));
  const scores = independent.length ? independent : [findings.lead];
  const found = findings.places.filter((place) =>
    scores.some((score) => has(score, place) && !findings.nothingFound(score, place)),
  );
  const value = (place) => knownMean(scores.map((score) => score.values[place]));
  const places = sortedBy(
    found,
    (place) => quality(findings.choices.signal, value(place)),
    (place) => findings.run.primary_empty?.[place] ?? 0,
  );
  return some(places, "no model found anything in any frame").map((place) => ({
    ...frameOf(findings, place),
    score: value(place),
  }));
}
