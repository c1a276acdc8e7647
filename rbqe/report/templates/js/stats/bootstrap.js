// The bootstrap of an AUC. It mirrors stats/bootstrap.py, and draws the very resamples that NumPy draws there.

/** NumPy's PCG64 generator, as 32-bit words. Every sample reads them from the start, so they are kept. */
const randomWords = {
  state: BigInt(LIMITS.GENERATOR.state),
  increment: BigInt(LIMITS.GENERATOR.inc),
  blocks: [],
  BLOCK: 1 << 16,

  at(index) {
    while (this.blocks.length <= index / this.BLOCK) this.blocks.push(this.nextBlock());
    return this.blocks[Math.floor(index / this.BLOCK)][index % this.BLOCK];
  },

  nextBlock() {
    const block = new BigUint64Array(this.BLOCK / 2);
    for (let index = 0; index < block.length; index++) {
      this.state = BigInt.asUintN(128, this.state * 0x2360ed051fc65da44385df649fccf645n + this.increment);
      const [mixed, turn] = [BigInt.asUintN(64, (this.state >> 64n) ^ this.state), this.state >> 122n];
      block[index] = (mixed >> turn) | (mixed << (64n - turn));
    }
    return new Uint32Array(block.buffer);
  },
};

const DRAWS_KEPT = 16;
const draws = new Map();

/** Resamples × units: how often each unit is drawn. Words become units by Lemire's method, as in NumPy. */
function drawCounts(units) {
  if (draws.size > DRAWS_KEPT) draws.clear();
  return cached(draws, units, () => {
    const [counts, rejectedBelow] = [new Uint8Array(LIMITS.RESAMPLES * units), 2 ** 32 % units];
    for (let drawn = 0, word = 0; drawn < counts.length; word++) {
      const scaled = randomWords.at(word) * units;
      if (scaled >>> 0 >= rejectedBelow) counts[drawn - (drawn++ % units) + Math.floor(scaled / 2 ** 32)]++;
    }
    return counts;
  });
}

/** The 95% percentile interval over items, or over `groups`. */
function bootstrapInterval(roc, groups) {
  const { level } = roc.risk;
  const units = groups ? groups.values.length : level.length;
  const order = range(level.length).sort((one, other) => level[one] - level[other]);
  const unit = Int32Array.from(order, (item) => (groups ? groups.level[item] : item));
  const failed = Uint8Array.from(order, (item) => roc.failed[item]);
  const endsTie = Uint8Array.from(order, (item, place) => level[item] !== level[order[place + 1]]);
  const [counts, aucs] = [drawCounts(units), []];
  for (let start = 0; start < counts.length; start += units) {
    let [right, failures, successes, tiedFailures, tiedSuccesses] = [0, 0, 0, 0, 0];
    for (let place = 0; place < unit.length; place++) {
      if (failed[place]) tiedFailures += counts[start + unit[place]];
      else tiedSuccesses += counts[start + unit[place]];
      if (!endsTie[place]) continue;
      right += tiedFailures * (successes + tiedSuccesses / 2);
      failures += tiedFailures;
      successes += tiedSuccesses;
      tiedFailures = tiedSuccesses = 0;
    }
    if (failures && successes) aucs.push(right / (failures * successes));
  }
  return [quantile(aucs, 0.025), quantile(aucs, 0.975)];
}
