// One run under the reader's choices. It mirrors study/findings.py, metrics.py, comparisons.py and subsets.py.
//
// A set of images is a list of their places in the run.

function tooFewImages(failures, successes) {
  if (!(failures + successes)) return "no images";
  const [least, kind] = failures <= successes ? [failures, "failures"] : [successes, "successes"];
  if (least >= LIMITS.MIN_PER_CLASS) return null;
  return least ? `too few ${kind} (${least})` : `no ${kind}`;
}

function tooFewGroups(failed, groups) {
  if (!groups) return "no groups";
  const [failing, succeeding] = [true, false].map(
    (kind) => new Set(groups.level.filter((_, item) => failed[item] === kind)).size,
  );
  const [least, kind] = failing <= succeeding ? [failing, "failure"] : [succeeding, "success"];
  return least < LIMITS.MIN_GROUPS_PER_CLASS ? `too few groups with a ${kind} (${least})` : null;
}

const tooFew = (row) => (absent(row.failures) ? null : tooFewImages(row.failures, row.n - row.failures));
const quality = (signal, value) => (SIGNALS[signal].higher ? value : -value);
const has = (score, place) => !Number.isNaN(score.values[place]);

/** The places of a run, or of a pair of primaries, that lie in `dataset`. With null it is all of them. */
function placesIn(table, dataset) {
  return range(table.images.length).filter(
    (place) => dataset === null || table.datasets[table.dataset[place]] === dataset,
  );
}

/** The groups of some images, as a ranking. An image without a group is a group by itself, after the named ones. */
const groupsOf = (table, places) =>
  ranking(places.map((place) => (table.group[place] < 0 ? table.group.length + place : table.group[place])));

class Findings {
  constructor(run, choices) {
    Object.assign(this, { run, choices, dice: run.truth.true_dice, places: placesIn(run, choices.dataset) });
    this.judged = this.places.filter((place) => run.subsets.all[place]);
    this.hasTruth = this.judged.length > 0;
    this.grouped = this.places.some((place) => run.group[place] >= 0);
    this.referees = run.referees.filter((referee) => this.places.some((place) => referee.covers[place]));
    this.independent = this.referees
      .filter(({ name, coupled }) => name !== LIMITS.PANEL && !coupled)
      .map(({ name }) => name);
    this.scores = run.scores.filter((score) => this.places.some((place) => has(score, place)));
    this.baselines = this.scores.filter((score) => !score.referee);
    this.mainScores = this.scores.filter((score) => score.signal === choices.signal);
    const refereed = this.scores.filter((score) => score.referee);
    const signal = SIGNALS[choices.signal].needs_referee ? choices.signal : refereed[0]?.signal;
    this.refereeScores = refereed.filter((score) => score.signal === signal);
    this.rivals = unique([choices.signal, ...LIMITS.FREE_BASELINES]).flatMap((name) => this.score("", name) ?? []);
    this.contenders = [...this.refereeScores, ...this.rivals];
    this.strata = this.findStrata();
    this.stratum = this.strata.has("shared") ? "shared" : "all";
    this.kept = new Map();
  }

  score(referee, signal) {
    return this.scores.find((score) => score.referee === referee && score.signal === signal);
  }

  referee(name) {
    return this.run.referees.find((referee) => referee.name === name);
  }

  label({ referee, signal }) {
    return referee ? this.referee(referee).label : SIGNALS[signal].title;
  }

  datasetOf(place) {
    return this.run.datasets[this.run.dataset[place]];
  }

  datasetLabel(name) {
    return ["", "all", "shared", "distinct", ...Object.keys(LIMITS.SIZES)].includes(name)
      ? `${name || "unnamed"} (data set)`
      : name;
  }

  requireTruth() {
    if (this.hasTruth) return;
    throw new LeftOut(
      this.places.some((place) => this.run.truth_empty[place]) ? "every frame's truth is empty" : "there is no truth",
    );
  }

  findStrata() {
    const { run, judged } = this;
    const covering = (place) => this.independent.filter((name) => this.referee(name).covers[place]).length;
    const [covers, everyone] = [judged.map(covering), this.independent.length];
    const strata = new Map([["all", judged]]);
    if (covers.some((own) => own > 0 && own < everyone))
      strata.set(
        "shared",
        judged.filter((_, item) => covers[item] === everyone),
      );
    const datasets = groupedBy(judged, (place) => this.datasetLabel(this.datasetOf(place)));
    this.datasets = datasets.size > 1 ? [...datasets.keys()] : [];
    for (const name of this.datasets) strata.set(name, datasets.get(name));
    for (const [name, [low, high]] of Object.entries(run.truth.truth_area_share ? LIMITS.SIZES : {})) {
      const sized = judged.filter(
        (place) => low <= run.truth.truth_area_share[place] && run.truth.truth_area_share[place] < high,
      );
      if (sized.length) strata.set(name, sized);
    }
    const seen = new Set();
    const distinct = judged.filter(
      (place) => run.pixels[place] < 0 || (!seen.has(run.pixels[place]) && seen.add(run.pixels[place])),
    );
    if (distinct.length < judged.length) strata.set("distinct", distinct);
    return strata;
  }

  /** The images behind a row. It is null for a baseline on a subset that depends on the referee. */
  images(score, subset = this.choices.subset, stratum = this.stratum) {
    const [members, referee] = [this.run.subsets[subset], this.referee(score.referee)];
    if (!members && !referee) return null;
    const within = (place) => (members ? members[place] : !this.run.primary_empty[place] && !referee.empty[place]);
    const key = JSON.stringify([score.referee, score.signal, subset, stratum]);
    return cached(this.kept, key, () => this.strata.get(stratum).filter((place) => within(place) && has(score, place)));
  }

  nothingFound(score, place) {
    return Boolean(this.run.primary_empty?.[place] && (!score.referee || this.referee(score.referee).empty?.[place]));
  }

  risk(score, place) {
    return -quality(score.signal, score.values[place]);
  }

  roc(score, places, threshold = this.choices.threshold) {
    return new Roc(
      places.map((place) => this.dice[place] < threshold),
      ranking(places.map((place) => this.risk(score, place))),
    );
  }

  groups(places) {
    return this.grouped ? groupsOf(this.run, places) : null;
  }

  /** What every row about a score begins with. */
  named(score) {
    const { referee, signal } = score;
    return { referee, signal, label: this.label(score), category: this.referee(referee)?.category ?? "primary alone" };
  }

  /** Rows of the metrics: by default of the chosen subset and threshold, and the fair stratum. */
  select(
    scores,
    {
      subsets = [this.choices.subset],
      strata = [this.stratum],
      thresholds = [this.choices.threshold],
      intervals = true,
    } = {},
  ) {
    this.requireTruth();
    const rows = [];
    for (const stratum of strata.filter((name) => this.strata.has(name))) {
      for (const subset of subsets) {
        for (const score of this.scores.filter((own) => scores.includes(own) && this.images(own, subset, stratum))) {
          for (const threshold of thresholds) {
            const key = JSON.stringify([score.referee, score.signal, subset, stratum, threshold, intervals]);
            rows.push(cached(this.kept, key, () => this.metrics(score, subset, stratum, threshold, intervals)));
          }
        }
      }
    }
    return rows;
  }

  metrics(score, subset, stratum, threshold, intervals) {
    const [places, referee] = [this.images(score, subset, stratum), this.referee(score.referee)];
    const [roc, groups, dice] = [this.roc(score, places, threshold), this.groups(places), at(this.dice, places)];
    const covered = this.images(score, "all", stratum);
    const row = { ...this.named(score), subset, stratum, threshold, n: places.length, groups: groups?.values.length };
    Object.assign(row, {
      failures: roc.failures,
      roc_auc: roc.auc,
      primary_dice: mean(at(this.dice, covered)),
      coupled: Boolean(referee?.coupled),
    });
    if (places.length) {
      Object.assign(
        row,
        riskAreas(
          dice.map((own) => 1 - own),
          roc.risk,
        ),
      );
      row.spearman = quality(score.signal, -spearman(roc.risk, ranking(dice)));
    }
    if (roc.failures && roc.successes) {
      Object.assign(row, youden(roc));
      row.cutoff = score.values[places[roc.risk.level.indexOf(row.cutoff)]];
    }
    if (referee) {
      const onFailures = at(referee.dice, places).filter((own, item) => roc.failed[item] && !Number.isNaN(own));
      row.shared_failures = mean(onFailures.map((own) => own < threshold));
      row.referee_dice = knownMean(at(referee.dice, covered));
    }
    return intervals ? Object.assign(row, this.uncertainty(row, roc, groups)) : row;
  }

  uncertainty(row, roc, groups) {
    if (tooFew(row)) return { note: tooFew(row) };
    const fewGroups = tooFewGroups(roc.failed, groups);
    const resampled = row.n <= LIMITS.BOOTSTRAP_LIMIT;
    const interval = resampled ? bootstrapInterval : delongInterval;
    const found = { note: [fewGroups, !resampled && "intervals from DeLong's variance"].filter(Boolean).join("; ") };
    [found.ci_low, found.ci_high] = interval(roc, null);
    if (!fewGroups) {
      [found.group_ci_low, found.group_ci_high] = interval(roc, groups);
      const heldOut = heldOutYouden(roc, groups);
      for (const name of heldOut ? ["accuracy", "precision", "recall", "f1"] : [])
        found[`held_out_${name}`] = heldOut[name];
    }
    const wanted = { ...this.choices, ...row };
    const same = (one, other, names) => names.split(" ").every((name) => one[name] === other[name]);
    const fromPython = STUDY.resampled.find((own) =>
      same(own, wanted, "primary seed referee signal subset stratum threshold"),
    );
    return same(wanted, STUDY.opening, "dataset class") ? { ...found, ...fromPython?.intervals } : found;
  }

  /** The chosen signal's rows that have enough failures, best first. The panel and coupled referees are out. */
  get ranked() {
    return cached(this.kept, "ranked", () =>
      sortedBy(
        this.candidates.filter((row) => !tooFew(row)),
        (row) => -row.roc_auc,
      ),
    );
  }

  get candidates() {
    return this.hasTruth
      ? this.select(this.mainScores.filter(({ referee }) => !referee || this.independent.includes(referee)))
      : [];
  }

  get lead() {
    if (this.ranked.length) return this.score(this.ranked[0].referee, this.choices.signal);
    return some(this.mainScores, "no frame has a value of this signal")[0];
  }

  get comparisons() {
    this.requireTruth();
    return cached(this.kept, "comparisons", () => {
      const uncoupled = this.refereeScores.filter((score) => !this.referee(score.referee).coupled);
      const referees = sortedBy(uncoupled, (score) => score.referee !== STUDY.benchmark_referee);
      const product = (firsts, seconds) => firsts.flatMap((first) => seconds.map((second) => [first, second]));
      const pairs = [
        ...referees.flatMap((first, index) => product([first], referees.slice(index + 1))),
        ...product(referees, this.rivals),
        ...product(
          this.mainScores.filter((score) => !score.referee),
          this.rivals.slice(1),
        ),
      ];
      if (!this.run.all_referees) return this.pairedTests(pairs);
      const all = this.run.all_referees + this.rivals.length;
      return this.pairedTests(
        pairs.filter((pair) => pair.includes(this.lead)),
        (all * (all - 1)) / 2,
      );
    });
  }

  get signalTests() {
    this.requireTruth();
    const others = this.scores.filter((score) => score.referee === this.lead.referee && score !== this.lead);
    return cached(this.kept, "signal tests", () => this.pairedTests(others.map((other) => [this.lead, other])));
  }

  pairedTests(pairs, possiblePairs = 0) {
    const tests = pairs.flatMap(([first, second]) => this.pairedTest(first, second) ?? []);
    const column = tests.some((test) => "p_clustered" in test) ? "p_clustered" : "p_delong";
    const pValues = tests.map((test) => test[column] ?? NaN);
    const adjusted = possiblePairs ? pValues.map((value) => Math.min(1, value * possiblePairs)) : holm(pValues);
    return tests.map((test, index) => ({ ...test, p_holm: adjusted[index], holm_of: column in test ? column : "" }));
  }

  pairedTest(first, second) {
    const { subset, threshold } = this.choices;
    const others = new Set(this.images(second, subset, "all") ?? this.images(second, "all", "all"));
    const places = this.images(first, subset, "all")?.filter((place) => others.has(place));
    if (!places) return null;
    const [one, other, groups] = [this.roc(first, places), this.roc(second, places), this.groups(places)];
    const row = {
      first: first.referee,
      second: second.referee,
      first_signal: first.signal,
      second_signal: second.signal,
    };
    Object.assign(row, {
      first_label: this.label(first),
      second_label: this.label(second),
      subset,
      threshold,
      n: places.length,
    });
    Object.assign(row, {
      failures: one.failures,
      first_auc: one.auc,
      second_auc: other.auc,
      auc_difference: one.auc - other.auc,
    });
    row.note = tooFew(row);
    if (!row.note)
      Object.assign(row, { p_delong: delongTest(one, other, null), note: tooFewGroups(one.failed, groups) });
    if (!row.note) row.p_clustered = delongTest(one, other, groups);
    return row;
  }
}

const FINDINGS_KEPT = 30;
const findingsKept = new Map();

/** The findings of the run that `choices` name, or undefined if there is no such run. */
function findingsFor(choices) {
  const run = STUDY.runs.find((own) => ["primary", "seed", "class"].every((name) => own[name] === choices[name]));
  if (!run) return undefined;
  if (findingsKept.size > FINDINGS_KEPT) findingsKept.clear();
  const subset = choices.subset in run.subsets ? choices.subset : Object.keys(run.subsets)[0];
  return cached(findingsKept, JSON.stringify(choices), () => new Findings(run, { ...choices, subset }));
}
