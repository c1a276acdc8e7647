// The statistics. It mirrors stats/ranking.py, roc.py, delong.py, youden.py, selective.py and paired.py.

function sum(values) {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

const mean = (values) => sum(values) / values.length;
const knownMean = (values) => mean(values.filter((value) => !Number.isNaN(value)));

function variance(values) {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1);
}

function cumulative(values) {
  let total = 0;
  return Array.from(values, (value) => (total += value));
}

function quantile(values, share) {
  const sorted = Float64Array.from(values).sort();
  const place = share * (sorted.length - 1);
  const [low, high] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return low + (high - low) * (place % 1);
}

/** The distinct values in ascending order, and for each item the index of its value. */
function ranking(items) {
  const sorted = Float64Array.from(items).sort();
  const values = Array.from(sorted.filter((value, place) => value !== sorted[place - 1]));
  const levelOf = (item) => {
    let low = 0;
    for (let high = values.length - 1; low < high;) {
      const middle = (low + high) >> 1;
      if (values[middle] < item) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return { values, level: items.map(levelOf) };
}

/** The count, or the sum of `weights`, at each distinct value. */
function totals({ values, level }, weights) {
  const sums = Array(values.length).fill(0);
  level.forEach((own, item) => (sums[own] += weights ? weights[item] : 1));
  return sums;
}

const below = (counts) => cumulative(counts).map((total, level) => total - counts[level] / 2);

function spearman(first, second) {
  if (Math.min(first.values.length, second.values.length) < 2) return NaN;
  const [x, y] = [first, second].map((own) =>
    at(below(totals(own)), own.level).map((rank) => rank - own.level.length / 2),
  );
  const dot = (one, other) => sum(one.map((value, item) => value * other[item]));
  return dot(x, y) / Math.sqrt(dot(x, x) * dot(y, y));
}

/** Failure is the positive class, a higher risk predicts it, and ties count half. */
class Roc {
  constructor(failed, risk) {
    Object.assign(this, { failed, risk, failures: sum(failed), successes: failed.length - sum(failed) });
    this.failuresAt = totals(risk, failed);
    this.successesAt = totals(
      risk,
      failed.map((own) => !own),
    );
    const beaten = below(this.successesAt);
    this.auc =
      sum(this.failuresAt.map((failures, level) => failures * beaten[level])) / (this.failures * this.successes);
  }

  placements() {
    const [successes, failures] = [below(this.successesAt), below(this.failuresAt)];
    return this.risk.level.map((level, item) =>
      this.failed[item] ? successes[level] / this.successes : 1 - failures[level] / this.failures,
    );
  }

  /** From the riskiest value down, the failures and the successes that are flagged. Both begin at 0. */
  flagged() {
    return [this.failuresAt, this.successesAt].map((counts) => [0, ...cumulative([...counts].reverse())]);
  }

  /** How many of the riskiest items hold `percent` of the failures, and how many failures they do hold. */
  toReview(percent) {
    const [failures, successes] = this.flagged();
    const last = failures.findIndex((caught) => 100 * caught >= percent * this.failures);
    return { reviewed: failures[last] + successes[last], caught: failures[last] };
  }
}

// DeLong's test. Groups are given as a ranking of their codes, or as null.

function delongVariance(centred, roc, groups) {
  if (!groups) {
    const [failures, successes] = [true, false].map((kind) => centred.filter((_, item) => roc.failed[item] === kind));
    return variance(failures) / failures.length + variance(successes) / successes.length;
  }
  const sums = totals(
    groups,
    centred.map((value, item) => value / (roc.failed[item] ? roc.failures : roc.successes)),
  );
  return (sums.length / (sums.length - 1)) * sum(sums.map((value) => value ** 2));
}

function delongTest(first, second, groups) {
  const [difference, others] = [first.auc - second.auc, second.placements()];
  const spread = delongVariance(
    first.placements().map((own, item) => own - others[item] - difference),
    first,
    groups,
  );
  if (spread < 1e-24) return Math.abs(difference) < 1e-12 ? 1 : NaN;
  return erfc(Math.abs(difference) / Math.sqrt(2 * spread));
}

function delongInterval(roc, groups) {
  const { auc } = roc;
  if (auc === 0 || auc === 1) return [auc, auc];
  const error = Math.sqrt(
    delongVariance(
      roc.placements().map((own) => own - auc),
      roc,
      groups,
    ),
  );
  const spread = Math.exp((LIMITS.Z_95 * error) / (auc * (1 - auc)));
  return [auc / (auc + (1 - auc) * spread), auc / (auc + (1 - auc) / spread)];
}

/** By the power series near 0, and by the continued fraction in the tail. */
function erfc(x) {
  const density = Math.exp(-x * x) / Math.sqrt(Math.PI);
  let [series, term, fraction] = [0, x, x];
  for (let step = 0; step < 80; step++) {
    series += term;
    term *= (2 * x * x) / (2 * step + 3);
    fraction = x + (80 - step) / 2 / fraction;
  }
  return x < 2 ? 1 - 2 * density * series : density / fraction;
}

function holm(pValues) {
  const adjusted = pValues.map(() => NaN);
  const order = sortedBy(
    range(pValues.length).filter((test) => !absent(pValues[test])),
    (test) => pValues[test],
  );
  let highest = 0;
  order.forEach(
    (test, rank) => (adjusted[test] = highest = Math.min(1, Math.max(highest, pValues[test] * (order.length - rank)))),
  );
  return adjusted;
}

// Youden's cutoff.

function bestLevel(failures, successes) {
  const [allFailures, allSuccesses] = [sum(failures), sum(successes)];
  let [gain, best, bestGain] = [0, 0, -Infinity];
  for (let level = failures.length - 1; level >= 0; level--) {
    gain += failures[level] * allSuccesses - successes[level] * allFailures;
    if (failures[level] && gain > bestGain) [best, bestGain] = [level, gain];
  }
  return best;
}

function confusion(failed, flagged) {
  const cells = [0, 0, 0, 0];
  failed.forEach((own, item) => cells[2 * own + flagged[item]]++);
  const [tn, fp, fn, tp] = cells;
  return {
    tp,
    fp,
    fn,
    tn,
    accuracy: (tp + tn) / failed.length,
    precision: tp / (tp + fp),
    recall: tp / (tp + fn),
    f1: (2 * tp) / (2 * tp + fp + fn),
  };
}

/** Its `cutoff` is a level of the ranking. */
function youden(roc) {
  const best = bestLevel(roc.failuresAt, roc.successesAt);
  return {
    cutoff: best,
    ...confusion(
      roc.failed,
      roc.risk.level.map((level) => level >= best),
    ),
  };
}

function heldOutYouden(roc, groups) {
  const [folds, levels] = [groups.level.map((group) => group % LIMITS.FOLDS), []];
  for (const fold of range(LIMITS.FOLDS)) {
    const counts = [true, false].map((kind) =>
      totals(
        roc.risk,
        roc.failed.map((own, item) => own === kind && folds[item] !== fold),
      ),
    );
    if (!counts.every(sum)) return null;
    levels.push(bestLevel(...counts));
  }
  return confusion(
    roc.failed,
    roc.risk.level.map((level, item) => level >= levels[folds[item]]),
  );
}

// What is left when the riskiest items are set aside.

const retained = (items, coverage) => Math.max(1, Number(fixed(coverage * items, 0)));

/** The mean of `values` over the least risky share of the items. A tie that the cut passes through counts by its mean. */
function retainedMeans(values, risk, coverages) {
  const [accepted, sums] = [totals(risk), totals(risk, values)].map((own) => [0, ...cumulative(own)]);
  return coverages.map((coverage) => {
    const kept = retained(values.length, coverage);
    const end = accepted.findIndex((total) => total >= kept);
    const slope = (sums[end] - sums[end - 1]) / (accepted[end] - accepted[end - 1]);
    return (sums[end] - slope * (accepted[end] - kept)) / kept;
  });
}

function riskAreas(loss, risk) {
  const [counts, lost] = [totals(risk), cumulative(totals(risk, loss))];
  const area = (first, heights) =>
    sum(heights.map((height, step) => (counts[step] * (height + (step ? heights[step - 1] : first))) / 2)) /
    loss.length;
  const selective = cumulative(counts).map((accepted, step) => lost[step] / accepted);
  return {
    aurc: area(selective[0], selective),
    augrc: area(
      0,
      lost.map((total) => total / loss.length),
    ),
  };
}

// The paired difference of two primaries.

/** The two-sided p-value of Student's t, by its series for whole degrees of freedom (Abramowitz and Stegun, 26.7.3). */
function studentP(t, freedom) {
  const [angle, odd] = [Math.atan(t / Math.sqrt(freedom)), freedom % 2];
  let term = Math.sin(angle) * (odd ? (2 / Math.PI) * Math.cos(angle) : 1);
  let [inside, tail, step] = [odd ? (2 / Math.PI) * angle : 0, 0, 1];
  const advance = () => (term *= (Math.cos(angle) ** 2 * (2 * step - 1 + odd)) / (2 * step++ + odd));
  for (; step <= freedom >> 1; advance()) inside += term;
  if (inside < 0.999) return 1 - inside;
  // The rest of the series is the tail, and keeps the digits that 1 - inside would lose.
  for (; term > 1e-17 * tail && term > 1e-300; advance()) tail += term;
  return tail;
}

function pairedDifference(differences, groups) {
  groups ??= ranking(range(differences.length));
  const [sums, sizes, difference] = [totals(groups, differences), totals(groups), mean(differences)];
  const [freedom, total] = [sizes.length - 1, sum(sums)];
  if (!freedom) return { difference, ci_low: NaN, ci_high: NaN, p_value: NaN };
  const withoutEach = sums.map((own, group) => (total - own) / (differences.length - sizes[group]));
  const error = freedom * Math.sqrt(variance(withoutEach) / sizes.length);
  if (error < 1e-12)
    return { difference, ci_low: difference, ci_high: difference, p_value: Math.abs(difference) < 1e-12 ? 1 : NaN };
  let critical = 0;
  for (let step = 8; step > 1e-12; step /= 2) if (studentP(critical + step, freedom) > 0.05) critical += step;
  const margin = critical * error;
  return {
    difference,
    ci_low: difference - margin,
    ci_high: difference + margin,
    p_value: studentP(Math.abs(difference) / error, freedom),
  };
}
