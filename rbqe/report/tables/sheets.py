"""The title, the caption and the columns of each table of a study."""

from typing import NamedTuple


class Sheet(NamedTuple):
    title: str
    caption: str
    """`{threshold}` and `{signal}` are filled in."""
    columns: str
    """Keys of `cells.COLUMNS`. A column that is blank throughout is dropped."""
    across: str | None = None
    """A field whose values head further columns, which hold the last of `columns`."""


_AUC = "n failures roc_auc group_ci ci primary_dice"
SHEETS = {
    "referees": Sheet(
        "Referees head to head",
        "How well {signal} predicts a failure, a true Dice below {threshold}. A weak primary makes any AUC look good, "
        "so each model's own Dice, over all frames with a lesion, stands beside it. Failures shared are those of "
        "the primary on which the referee fails too. A lower AUGRC is better.",
        f"referee category {_AUC} referee_dice shared_failures augrc",
    ),
    "tests": Sheet(
        "Paired DeLong tests",
        "Two-sided, on the frames that both scores cover, at threshold {threshold}. The test over groups allows for "
        "frames of one video being alike. Holm's correction is over the tests of one subset, and is of the p-values "
        "over groups wherever there are any. Coupled referees are not tested.",
        "subset first second n first_auc second_auc auc_difference p_delong p_clustered p_holm",
    ),
    "subsets": Sheet(
        "The other subsets",
        "{signal} at threshold {threshold}. An empty primary is a failure that any signal catches, which is why all "
        "and benchmark give higher AUCs. both_nonempty differs from referee to referee.",
        f"subset referee {_AUC} aurc augrc",
    ),
    "published": Sheet(
        "Beside the paper",
        "The paper's figures are those of Gupta and Singla, from their own models on 1,248 frames. Ours compare with "
        "them only as far as the models and the frames are the same.",
        "figure referee subset n ours paper difference",
    ),
    "seeds": Sheet(
        "Over seeds",
        "The mean ± the standard deviation, over the seeds that have enough failures and successes.",
        "subset source threshold seeds auc_spread augrc_spread primary_dice_spread referee_dice_spread",
    ),
    "classes": Sheet(
        "Each class, and the worst",
        "The median {signal} and, with truth, how well it predicts a true Dice below {threshold} in that class.",
        f"class source {_AUC} referee_dice median_score",
    ),
    "risk_coverage": Sheet(
        "Risk and coverage",
        "The mean true Dice of the most trusted frames, for each share of the frames that is kept.",
        "subset source mean_dice",
        across="coverage",
    ),
    "youden": Sheet(
        "Youden's cutoff",
        "Frames at or beyond the cutoff are flagged. As in the paper, it is fitted on the frames that it is judged on, "
        "which flatters it. The held-out figures judge each fifth of the groups by the cutoff of the other groups.",
        "subset source cutoff tp fp fn tn accuracy precision recall f1 "
        "held_out_accuracy held_out_precision held_out_recall held_out_f1",
    ),
    "descriptors": Sheet(
        "Every descriptor",
        "Each signal of each referee at threshold {threshold}, with the metrics of Youden's cutoff.",
        "subset referee signal roc_auc group_ci ci accuracy precision recall f1 spearman primary_dice",
    ),
    "best_descriptor": Sheet(
        "The best descriptor, chosen afterwards",
        "Chosen by its AUC on these very frames, so the AUC and its intervals are optimistic. Confirm it on others.",
        f"subset referee signal {_AUC}",
    ),
    "baselines": Sheet(
        "Baselines from the primary alone",
        "Beside each referee's {signal}, at threshold {threshold}. Each signal's direction is fixed beforehand, so an "
        "AUC may lie below 0.5.",
        f"subset source {_AUC} augrc",
    ),
    "cost": Sheet(
        "Cost against AUC",
        "Forward passes beyond the primary's own and, where the run measured it, their time.",
        "source extra_passes extra_ms n roc_auc group_ci ci primary_dice",
    ),
    "thresholds": Sheet(
        "Failure thresholds",
        "The AUC for each true Dice below which a prediction counts as a failure.",
        "subset source primary_dice roc_auc",
        across="threshold",
    ),
    "datasets": Sheet("By data set", "{signal} at threshold {threshold}.", f"stratum source {_AUC} referee_dice"),
    "sizes": Sheet(
        "By lesion size",
        "A small lesion covers under 2% of the frame, and a large one 10% or more.",
        f"stratum source {_AUC} referee_dice",
    ),
    "distinct": Sheet(
        "Without duplicate frames", "Frames with the same pixels count once.", f"subset source {_AUC} referee_dice"
    ),
    "emptiness": Sheet(
        "Failures by empty masks",
        "How often the primary's true Dice is below {threshold}, by which of the two masks is empty.",
        "subset referee empty n failures failure_rate",
    ),
    "polyp_free": Sheet(
        "Frames with nothing to find",
        "A false alarm is any mask on such a frame. It goes to review where only one model found something, or both "
        "did and Youden's cutoff flags them.",
        "referee n primary_false_alarm_rate referee_false_alarm_rate review_rate nothing_found_rate",
    ),
    "primary_quality": Sheet(
        "The primary's quality",
        "Means over the frames with a lesion. A failure is a true Dice below {threshold}.",
        "dataset n true_dice true_iou true_precision true_recall failures primary_empty",
    ),
    "distribution": Sheet(
        "Distribution of the scores",
        "Percentiles of {signal}. Frames in which neither model found anything are counted apart.",
        "source n nothing_found mean p5 p25 p50 p75 p95",
    ),
    "worst_first": Sheet(
        "Worst first",
        "By {signal}, averaged over the uncoupled referees, among the frames in which a model found something.",
        "dataset image score primary_empty true_dice",
    ),
}
