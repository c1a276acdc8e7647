// The frames that the gallery shows. It mirrors study/examples.py.

/** The gallery: for each kind of example, the most fitting of the frames that this file embeds. */
function examples(findings) {
  const { run, choices, dice } = findings;
  const embedded = STUDY.primaries[run.primary];
  if (embedded?.no_gallery) throw new LeftOut(embedded.no_gallery);
  if (embedded?.seed !== run.seed || run.class !== STUDY.opening.class)
    throw new LeftOut("this file holds no pictures for these choices");
  const score = findings.score(embedded.examples_referee, choices.signal) ?? findings.lead;
  const pool = new Map(embedded.examples.map((example) => [JSON.stringify([example.dataset, example.image]), example]));
  const exampleAt = (place) => pool.get(JSON.stringify([findings.datasetOf(place), run.images[place]]));
  const shown = new Set();
  const found = exampleCandidates(findings, score).flatMap(([kind, places]) => {
    const place = places.find((own) => exampleAt(own) && !shown.has(own));
    if (place === undefined) return [];
    shown.add(place);
    const truth = absent(dice[place]) ? "" : `, true Dice ${number(dice[place], ".2f")}`;
    return {
      ...exampleAt(place),
      kind,
      scores: `${SIGNALS[score.signal].title} ${number(score.values[place], ".2f")}${truth}`,
    };
  });
  return some(found, "this file holds no pictures for these choices");
}

function exampleCandidates(findings, score) {
  const {
    dice,
    run,
    choices: { threshold },
  } = findings;
  const risk = (place) => findings.risk(score, place);
  if (!findings.hasTruth) {
    const worst = sortedBy(
      findings.places.filter((place) => has(score, place) && !findings.nothingFound(score, place)),
      (place) => -risk(place),
    );
    return range(LIMITS.WORST_SHOWN).map((rank) => [`Worst score ${rank + 1}`, worst]);
  }
  const chosen = findings.images(score) ?? [];
  const [failed, good] = [true, false].map((kind) =>
    chosen.filter((place) => !run.primary_empty?.[place] && dice[place] < threshold === kind),
  );
  const typical = good.length ? quantile(good.map(risk), 0.5) : 0;
  const cutoff = -quality(score.signal, findings.select([score])[0]?.cutoff);
  const trusted = (place) => risk(place) < cutoff;
  const blank = (place) => findings.referee(score.referee)?.empty?.[place] ?? 0;
  return [
    [
      "A success",
      sortedBy(
        good.filter((place) => risk(place) <= typical),
        (place) => -dice[place],
      ),
    ],
    ["A middling case", sortedBy(good, blank, (place) => Math.abs(dice[place] - (2 * threshold + 1) / 3))],
    [
      "A caught failure",
      sortedBy(
        failed.filter((place) => !trusted(place)),
        blank,
        (place) => -risk(place),
      ),
    ],
    ["A missed failure", sortedBy(failed.filter(trusted), risk)],
    [
      "No model found the object",
      sortedBy(
        chosen.filter((place) => findings.nothingFound(score, place)),
        risk,
      ),
    ],
  ];
}
