// One result, and the names of its ranks and nodes.
import { counted, joined, numberRanges, plain, some } from "./format.js";
import { entriesOf, groupBy, isNumber, isObject, list, rowsOf, unique } from "./values.js";

export class Run {
  #parts = new Map();
  #withRanks;

  constructor({ name, result }, index, page) {
    const { runs, specifications } = page;
    this.#withRanks = (ranks) => new Run({ name, result: { ranks } }, index, page);
    this.isAlone = runs.length === 1;
    this.result = result;
    this.file = name;
    this.label = index < 26 ? String.fromCharCode(65 + index) : String(index + 1);
    this.ranks = rowsOf(result.ranks).map((rank, at) => ({ ...rank, rank: rank.rank ?? at, host: plain(rank.host) }));
    this.byRank = new Map(this.ranks.map((rank) => [rank.rank, rank]));
    this.nodes = groupBy(this.ranks, (rank) => rank.node ?? rank.host)
      .map(([, ranks]) => ({ host: ranks[0].host, ranks }));
    /** rank → {node, slot}, both counted from 0. */
    this.places = new Map();
    this.nodes.forEach(({ ranks }, node) => ranks.forEach(({ rank }, slot) => this.places.set(rank, { node, slot })));
    // Among GPUs, a rank on the CPU is one that could not open its own.
    const gpus = this.ranks.filter((rank) => rank.backend === "cuda");
    this.onGpus = gpus.length > 0;
    const devices = unique(gpus.map((rank) => `${rank.host} ${rank.uuid ?? rank.rank}`));
    this.ownsGpus = this.onGpus && devices.length === gpus.length;
    this.seesOwnGpuOnly = this.nodes.length < gpus.length && gpus.every((rank) => rank.gpu === 0);
    this.noun = this.ownsGpus ? "GPU" : "rank";
    const models = unique(gpus.map((rank) => rank.device));
    /** The data sheet's figures, if all GPUs are of one known model. */
    this.specification = this.ownsGpus && models.length === 1
      ? new Map(entriesOf(specifications)).get(models[0])
      : null;
    /** Filled by analyse(). */
    this.findings = [];
    this.figures = [];
    /** Set by judge(). */
    this.verdict = { status: "unknown", word: "", reason: "" };
  }

  hostOf(rank) {
    return this.byRank.get(rank)?.host ?? `rank ${plain(rank)}`;
  }

  /** "n17 GPU 5". */
  rankName(rank) {
    const info = this.byRank.get(rank);
    if (this.ownsGpus && isNumber(info?.gpu)) {
      return `${info.host} GPU ${this.seesOwnGpuOnly ? plain(info.pci_bus_id) : info.gpu}`;
    }
    return joined([info?.host, `rank ${plain(rank)}`], " ");
  }

  /** The shortest name of a set of ranks: whole nodes by their hosts. */
  partName(ranks) {
    if (ranks.length > 1 && ranks.length === this.ranks.length) return `all ${counted(ranks.length, this.noun)}`;
    const names = groupBy(ranks, (rank) => this.places.get(rank)?.node).flatMap(([node, members]) =>
      members.length > 1 && members.length === this.nodes[node]?.ranks.length
        ? this.nodes[node].host
        : members.map((rank) => this.rankName(rank))
    );
    return some(names, 3);
  }

  /** Of two ranks, or of the two nodes that the ranks are on. */
  linkName(ranks) {
    return unique(ranks.map((rank) => ranks.length === 2 ? this.rankName(rank) : this.hostOf(rank))).join(" ↔ ");
  }

  /** What a vendor needs to find the part. */
  identity(ranks) {
    if (ranks.length !== 1) return ranks.length > 1 ? `ranks ${numberRanges(ranks)}` : "";
    const info = this.byRank.get(ranks[0]);
    return info?.backend === "cuda" ? joined([joined([`rank ${info.rank}`, info.pci_bus_id]), info.uuid], "\n") : "";
  }

  /** "16 × NVIDIA H100 on 2 nodes". */
  machine() {
    if (this.ranks.length === 0) return "";
    const models = groupBy(this.ranks, (rank) => plain(rank.device));
    const devices = this.ownsGpus
      ? some(models.map(([model, ranks]) => `${ranks.length} × ${model}`), 3)
      : `${counted(this.ranks.length, "rank")} (${some(models.map(([model]) => model), 3)})`;
    return `${devices} on ${this.nodes.length === 1 ? this.nodes[0].host : counted(this.nodes.length, "node")}`;
  }

  /** A step on the first so many nodes numbers their ranks afresh, however the launcher has dealt them out. */
  #onFirstNodes(count) {
    const members = this.ranks.filter(({ rank }) => this.places.get(rank).node < count);
    return this.#withRanks(members.map((info, rank) => ({ ...info, rank, launchRank: info.rank })));
  }

  launchRank(rank) {
    return this.byRank.get(rank)?.launchRank ?? rank;
  }

  /**
   * The values of a key as {step, data, scope}: several if a plan repeats its command, or runs it on a part of the
   * nodes. `scope` is the run whose ranks the data name.
   */
  partsOf(key) {
    if (!this.#parts.has(key)) this.#parts.set(key, this.#findParts(key));
    return this.#parts.get(key);
  }

  #findParts(key) {
    const isFilled = (data) => isObject(data) || list(data).length > 0;
    const nameOf = (step) =>
      joined([plain(step.name ?? step.command), step.nodes && counted(step.nodes, "node")], " on ");
    const scopeOf = (step) => step.nodes < this.nodes.length ? this.#onFirstNodes(step.nodes) : this;
    const parts = rowsOf(this.result.steps).filter((step) => isFilled(step.result?.[key]))
      .map((step) => ({ step: nameOf(step), data: step.result[key], scope: scopeOf(step) }));
    const data = this.result[key];
    const isRepeated = parts.some((part) => JSON.stringify(part.data) === JSON.stringify(data));
    return isFilled(data) && !isRepeated ? [...parts, { step: "", data, scope: this }] : parts;
  }
}
