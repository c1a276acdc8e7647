// The answer in plain words. It mirrors report/answer.py, and fills in the same sentences.

const say = (sentence, ...values) => fill(WORDS.sentences[sentence], Object.assign({}, ...values));
const where = (findings) => say(`where_${findings.choices.subset}`);
const isAbout = (row, score) => row.referee === score.referee && row.signal === score.signal;

/** A list of [topic, text]. */
function answer(findings) {
  let parts = { no_truth: withoutTruth };
  if (findings.hasTruth) parts = { unranked: whyUnranked };
  if (findings.ranked.length)
    parts = { [findings.lead.referee ? "which" : "signal"]: which, sure: howSure, worth: againstRivals, review };
  const statements = Object.entries(parts).map(([topic, sentences]) => [
    say(`topic_${topic}`),
    [...sentences(findings)].join(" "),
  ]);
  return statements.filter(([, text]) => text);
}

function* withoutTruth(findings) {
  yield say("no_truth", { n: findings.places.length });
  const rows = findings.mainScores.length ? TABLES.distribution(findings) : [];
  for (const row of rows
    .filter((own) => own.n && own.signal === findings.choices.signal)
    .slice(0, 1 + LIMITS.OTHERS_NAMED)) {
    yield say(row.referee ? "median" : "median_alone", row, { name: row.label, title: SIGNALS[row.signal].title });
  }
  yield say("look");
}

function* whyUnranked(findings) {
  const [row] = findings.candidates;
  yield row ? say("too_few", row, { where: where(findings), reason: tooFew(row) }) : say("no_referee");
}

function* which(findings) {
  const [best, ...others] = findings.ranked;
  yield say(others.length ? "best" : "only", best, { name: best.label, where: where(findings) });
  yield say("meaning", best, { title: SIGNALS[best.signal].title });
  for (const panel of findings.select(findings.mainScores.filter((score) => score.referee === LIMITS.PANEL))) {
    if (!tooFew(panel)) yield say("panel", panel, { count: findings.run.panel });
  }
}

function* howSure(findings) {
  const [[best, ...others], { lead }] = [findings.ranked, findings];
  yield absent(best.group_ci_low)
    ? say("over_frames", best, { reason: best.note.split(";")[0] })
    : say("over_groups", best);
  const rivals = lead.referee ? others.slice(0, LIMITS.OTHERS_NAMED) : findings.rivals.slice(1);
  const tests = rivals.map((other) => testOf(findings.comparisons, lead, other));
  if (lead.referee && lead.signal !== LIMITS.DEFAULT_SIGNAL) {
    tests.push(testOf(findings.signalTests, lead, { referee: lead.referee, signal: LIMITS.DEFAULT_SIGNAL }));
  }
  yield* tests.filter(Boolean).map(contest);
}

function* againstRivals(findings) {
  const { lead } = findings;
  const referees = findings.refereeScores.filter((score) => findings.independent.includes(score.referee));
  const tests = referees.flatMap((referee) =>
    findings.rivals.flatMap((rival) => testOf(findings.comparisons, referee, rival) ?? []),
  );
  const best = bestBy(
    tests.filter((test) => hasSide(test, lead)),
    (test) => (lead.referee ? test.second_auc : test.first_auc),
  );
  if (!best) return;
  if (lead.referee) yield say("free", { name: best.second_label });
  yield contest(best);
  const others = tests.filter((test) => test !== best && test.second_signal === best.second_signal);
  const beaten = others.filter((test) => test.auc_difference < 0 && test.p_holm < LIMITS.SIGNIFICANT);
  if (beaten.length)
    yield say("beaten", { name: best.second_label, referees: listed(beaten.map((test) => test.first_label)) });
}

function* review(findings) {
  const { lead, run, choices } = findings;
  const needed = TABLES.workload(findings, [LIMITS.USUAL_CATCH_PERCENT]).find((row) => isAbout(row, lead));
  yield say("catch", needed, { name: needed.label });
  const [all, kept] = TABLES.risk_coverage(findings, [1, LIMITS.USUAL_COVERAGE]).filter((row) => isAbout(row, lead));
  yield say("share", kept, { share: 1 - LIMITS.USUAL_COVERAGE, before: all.mean_dice });
  const empty = choices.subset.endsWith("_nonempty") && sum(at(run.primary_empty, findings.judged));
  if (empty) yield say("found_nothing", { count: empty });
}

const hasSide = (test, score) =>
  ["first", "second"].some((side) => test[side] === score.referee && test[`${side}_signal`] === score.signal);
const testOf = (tests, one, other) => tests.find((test) => hasSide(test, one) && hasSide(test, other) && !tooFew(test));

function contest(test) {
  const sides = test.auc_difference >= 0 ? ["first", "second"] : ["second", "first"];
  const [winner, loser] = sides.map((side) =>
    test.first === test.second ? SIGNALS[test[`${side}_signal`]].title : test[`${side}_label`],
  );
  const [high, low] = sides.map((side) => test[`${side}_auc`]);
  const sentence = absent(test.p_holm) ? "untested" : test.p_holm < LIMITS.SIGNIFICANT ? "beats" : "chance";
  return say(sentence, test, { winner, loser, high, low, basis: test.holm_of && say(test.holm_of) });
}

/** For each later primary, whether it is better than the first. */
function primaryVerdicts(findings) {
  const pairs = groupedBy(TABLES.primaries(findings), (row) => row.primary);
  return [...pairs].map(([primary, rows]) => [
    say("topic_new", { primary }),
    rows.flatMap((row) => [...primaryVerdict(row)]).join(" "),
  ]);
}

function* primaryVerdict(row) {
  if (![LIMITS.MEAN_DICE, LIMITS.MEAN_AGREEMENT].includes(row.measure)) return yield say("rate", row);
  const verdict = (row.estimate ? "seems_" : "") + (row.difference > 0 ? "better" : "worse");
  yield say(row.p_holm < LIMITS.SIGNIFICANT ? verdict : "undecided", row);
  if (row.estimate) yield say("estimate", row);
  yield say("difference", row);
  if (!absent(row.p_holm))
    yield say("difference_interval", row, { basis: say(absent(row.groups) ? "p_delong" : "p_clustered") });
  yield say("changed", row);
}
