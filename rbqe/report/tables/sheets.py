"""The title, the caption and the columns of each table of a study."""

from typing import NamedTuple

from rbqe.study.tables.primaries import NOTABLE_CHANGE


class Sheet(NamedTuple):
    title: str
    caption: str
    columns: str
    """Keys of `cells.COLUMNS`. A column that is blank throughout is dropped."""
    ignores: str = ""
    """The choices, of those in `facts.CHOICES`, that do not apply to it."""
    across: tuple[str, str] | None = None
    """A field whose values head further columns, and the template of those headings. They hold the last column."""
    blocks: int = 1
    """Or they hold so many of the last columns, each in a block of rows."""
    without_truth: str = ""
    """The caption where there is no truth, if that is another."""
    listed: int | None = None
    """For a long list, how many rows of each primary are shown. Its CSV file has all."""


LISTED = 50
_AUC = "n failures roc_auc group_ci ci primary_dice"
ESTIMATE = "This is an estimate: there is no truth, so a mask's quality is its mean Agreement Dice with the referees."
_PAIRED = "The interval and the test allow for groups where the table names them."
SHEETS = {
    "primaries": Sheet(
        "The new model against the old",
        f"Both models are measured on the same frames, and the difference is the new minus the old. {_PAIRED} A frame "
        f"got better or worse if its Dice changed by more than {NOTABLE_CHANGE} or, for a rate, if it changed sides.",
        "new_model against measure n groups old new difference difference_ci p_holm better worse",
        ignores="primary seed signal",
        without_truth=f"{ESTIMATE} {_PAIRED} A frame got better or worse if its quality changed by more than "
        f"{NOTABLE_CHANGE}.",
    ),
    "primary_groups": Sheet(
        "Both models on each group",
        "The mean true Dice of each video or patient. The groups that lost most come first.",
        "new_model against group n old new difference",
        ignores="primary seed threshold signal",
        without_truth=f"{ESTIMATE} The groups that lost most come first.",
        listed=LISTED,
    ),
    "got_worse": Sheet(
        "The frames that got worse",
        f"Their true Dice fell by more than {NOTABLE_CHANGE}, or fell below the failure threshold.",
        "new_model against dataset image group old new difference new_failure",
        ignores="primary seed signal",
        without_truth=f"{ESTIMATE} On these frames it fell by more than {NOTABLE_CHANGE}.",
        listed=LISTED,
    ),
    "best_referees": Sheet(
        "The best referee for each primary",
        "Each primary has its own failures, so these AUCs do not say which primary is better.",
        f"source {_AUC}",
    ),
    "workload": Sheet(
        "Frames to review",
        "How many frames to review, worst score first, to catch each share of the failures. Frames with the same score "
        "are reviewed together. These are counts on the frames of this study, and no promise for new ones.",
        "subset source n failures reviewed",
        across=("catch", "To catch {value:.0%}"),
    ),
    "risk_coverage": Sheet(
        "Mean Dice of the frames that are kept",
        "Each column keeps that share of the frames, the most trusted first, and sends the rest to review.",
        "subset source mean_dice",
        ignores="threshold",
        across=("coverage", "{value:.0%}"),
    ),
    "methods": Sheet(
        "Methods compared",
        "The mean ± the standard deviation over seeds, with the best method first. A higher AUC is better. AURC is "
        "the area under the curve of 1 − Dice against coverage, and lower is better. The time is what a method adds to "
        "the primary's pass, for each frame. Where only some seeds have enough failures and successes for an AUC, "
        "their number stands in brackets.",
        "method second_model seeds covered extra_ms method_auc aurc_mean",
        ignores="seed signal",
        across=("stratum", "{value}"),
        blocks=2,
    ),
    "method_tests": Sheet(
        "Every two methods",
        "Paired DeLong tests, corrected for all the pairs of one seed. The better method stands first.",
        "first_method second_method n first_auc second_auc auc_difference p_delong p_clustered p_holm",
        ignores="signal",
        listed=LISTED,
    ),
    "referees": Sheet(
        "Head to head",
        "How well each score predicts a failure. A weak primary makes any AUC look good, so each model's own mean Dice "
        "stands beside it. A failure is shared if the referee fails on that frame too. A lower AUGRC is better.",
        f"source category {_AUC} referee_dice shared_failures augrc",
    ),
    "all_referees": Sheet(
        "Every referee against the best",
        "The best was picked on these frames, so each p-value is multiplied by the number of all possible pairs.",
        "referee n failures roc_auc behind p_delong p_clustered p_holm",
        listed=LISTED,
    ),
    "tests": Sheet(
        "Paired DeLong tests",
        "Each test is two-sided, on the frames that both scores cover. The test over groups allows for the frames of "
        "one video or patient being alike. It is the one that is corrected for multiple tests, wherever there are "
        "enough groups. Coupled referees are not tested.",
        "subset first second n first_auc second_auc auc_difference p_delong p_clustered p_holm",
    ),
    "seeds": Sheet(
        "Over seeds",
        "The mean ± the standard deviation, over the seeds that have enough failures and successes.",
        "subset source threshold seeds roc_auc_mean augrc_mean primary_dice_mean referee_dice_mean",
        ignores="seed threshold",
    ),
    "classes": Sheet(
        "Each class, and the worst",
        "How well each score predicts a failure in that class, beside the median score.",
        f"class source {_AUC} referee_dice median_score",
        ignores="class",
        without_truth="The median score of each class.",
    ),
    "worst_first": Sheet(
        "Worst first",
        "The failures that the signal trusted most. A failure is missed if Youden's cutoff lets it pass. The last "
        "column is the share of all frames that you would have to review to reach it.",
        "dataset image referee score true_dice missed review_share",
        without_truth="The frames with the worst score, averaged over the uncoupled referees. Frames in which no model "
        "found anything are left out.",
        listed=LISTED,
    ),
    "youden": Sheet(
        "Youden's cutoff",
        "A frame is flagged if its score is at the cutoff or worse. As in the paper, the cutoff is fitted on the "
        "frames that it is judged on, which flatters it. The held-out figures judge each fifth of the groups by the "
        "cutoff that was fitted on the other groups.",
        "subset source cutoff tp fp fn tn accuracy precision recall f1 "
        "held_out_accuracy held_out_precision held_out_recall held_out_f1",
    ),
    "baselines": Sheet(
        "Referees and baselines",
        "A baseline comes from the primary alone, so it needs no referee. Each signal's direction is fixed beforehand, "
        "so an AUC may lie below 0.5.",
        f"subset source {_AUC} augrc",
    ),
    "cost": Sheet(
        "Cost against AUC",
        "The forward passes that each frame needs beyond the primary's own. The time is theirs and the "
        "signal's, where it was measured.",
        "source extra_passes extra_ms n roc_auc group_ci ci primary_dice",
    ),
    "signal_tests": Sheet(
        "The chosen signal against the others",
        "Paired DeLong tests against each other signal of the best referee. A baseline is tested against the other "
        "baselines. A positive difference favours the chosen signal.",
        "subset tested second_signal n chosen_auc other_auc auc_difference p_delong p_clustered p_holm",
    ),
    "descriptors": Sheet(
        "Every signal of every referee",
        "Accuracy, precision, recall and F1 are those of Youden's cutoff.",
        "subset referee signal roc_auc group_ci ci accuracy precision recall f1 spearman primary_dice",
        ignores="signal",
    ),
    "best_descriptor": Sheet(
        "Each referee's best signal",
        "It was chosen afterwards, by its AUC on these frames, so that AUC is optimistic. Confirm it on other frames.",
        f"subset referee signal {_AUC}",
        ignores="signal",
    ),
    "thresholds": Sheet(
        "AUC at each failure threshold",
        "Each column counts a mask as a failure if its true Dice is below that threshold.",
        "subset source primary_dice roc_auc",
        ignores="threshold",
        across=("threshold", "Below {value:g}"),
    ),
    "subsets": Sheet(
        "The other subsets",
        "An empty mask is a failure that any signal catches, so the subsets that hold such masks give higher AUCs. The "
        "subset both_nonempty differs from referee to referee.",
        f"subset source {_AUC} aurc augrc",
    ),
    "datasets": Sheet(
        "By data set", "Each data set is studied by itself.", f"dataset_stratum source {_AUC} referee_dice"
    ),
    "sizes": Sheet(
        "By the size of the object",
        "A small object covers under 2% of the frame, and a large one 10% or more.",
        f"size_stratum source {_AUC} referee_dice",
    ),
    "distinct": Sheet(
        "Without duplicates", "Frames with the same pixels count once.", f"subset source {_AUC} referee_dice"
    ),
    "primary_quality": Sheet(
        "The primary's quality",
        "The means are over all frames that hold an object, those where the primary found nothing included.",
        "dataset n true_dice true_iou true_precision true_recall failures primary_empty",
        ignores="signal",
    ),
    "emptiness": Sheet(
        "Failures by empty masks",
        "How often the primary fails, by which of the two masks is empty. This needs a subset that holds empty masks.",
        "subset referee empty n failures failure_rate",
        ignores="signal",
    ),
    "polyp_free": Sheet(
        "Frames with nothing to find",
        "Any mask on such a frame is a false alarm. The frame goes to review if only one model found something, or if "
        "both did and Youden's cutoff flags it.",
        "referee n primary_false_alarm_rate referee_false_alarm_rate review_rate nothing_found_rate",
    ),
    "distribution": Sheet(
        "Percentiles of the scores",
        "Frames in which no model found anything are counted apart, since their score says nothing.",
        "source n nothing_found mean p5 p25 p50 p75 p95",
        ignores="threshold",
    ),
    "published": Sheet(
        "Beside the paper",
        "The paper's figures are those of Gupta and Singla, from their own models on 1,248 frames. Ours compare with "
        "them only as far as the models and the frames are the same.",
        "figure referee subset n ours paper difference",
        ignores="threshold subset signal",
    ),
}
