"""The sentences of a study's answer. The terminal, W&B and the page's script all fill in these templates."""

SENTENCES = {
    "topic_which": "Which referee?",
    "topic_signal": "How good is the signal?",
    "topic_sure": "How sure is that?",
    "topic_worth": "Is a referee worth it?",
    "topic_review": "How much review?",
    "topic_no_truth": "What do the scores say?",
    "topic_unranked": "Why is there no answer?",
    "topic_new": "Is {primary} better?",
    # Without truth, or with too little of it.
    "no_truth": "None of the {n:,.0f} frames has a true mask with an object in it, so no signal can be judged.",
    "median": "With {name}, the median {title} is {p50:.2f} on the {n:,.0f} frames where a model found something.",
    "median_alone": "The median {title} is {p50:.2f} on the {n:,.0f} frames where the primary found something.",
    "look": "Look at the frames with the worst scores first.",
    "no_referee": "No referee that is independent of the primary has this signal.",
    "too_few": "Among the {n:,.0f} frames{where}, there are {reason} at the threshold {threshold:g}. Score more "
    "frames, or choose another threshold or subset.",
    # Which referee, and how sure.
    "where_primary_nonempty": " where the primary found something",
    "where_all": " that hold an object",
    "where_benchmark": " of the paper's benchmark subset",
    "where_both_nonempty": " where both models found something",
    "best": "{name} has the highest AUC, {roc_auc:.3f}, on the {n:,.0f} frames{where}.",
    "only": "{name} has an AUC of {roc_auc:.3f} on the {n:,.0f} frames{where}.",
    "meaning": "Of these, {failures:,.0f} are failures, with a true Dice below {threshold:g}. Given a failure and a "
    "success, {title} ranks the failure as worse {roc_auc:.0%} of the time.",
    "panel": "The panel, which is the mean of the {count:,.0f} uncoupled referees, has an AUC of {roc_auc:.3f}.",
    "over_groups": "The 95% interval is {group_ci_low:.3f} to {group_ci_high:.3f}, over {groups:,.0f} groups such as "
    "videos or patients.",
    "over_frames": "The 95% interval is {ci_low:.3f} to {ci_high:.3f} if the frames are independent. There are "
    "{reason}, so it cannot allow for the frames of one video or patient being alike.",
    # One paired test. Only a significant lead is called a win.
    "beats": "{winner} beats {loser}, with an AUC of {high:.3f} against {low:.3f} (corrected p = {p_holm:p} {basis}).",
    "chance": "The gap between {winner} ({high:.3f}) and {loser} ({low:.3f}) could be chance (corrected p = {p_holm:p} "
    "{basis}).",
    "untested": "The gap between {winner} ({high:.3f}) and {loser} ({low:.3f}) could not be tested.",
    "p_clustered": "over groups",
    "p_delong": "if the frames are independent",
    "free": "The primary's own {name} costs nothing.",
    "beaten": "{name}, which needs no referee, beats {referees}.",
    # Review.
    "catch": "To catch {catch:.0%} of the failures, review the {reviewed:,.0f} frames ({review_share:.0%}) that {name} "
    "ranks worst.",
    "share": "Reviewing the worst {share:.0%} catches {failures_caught:.0%} of the failures, and takes the mean Dice "
    "of the rest from {before:.3f} to {mean_dice:.3f}.",
    "found_nothing": "Apart from these, the primary found nothing in {count:,.0f} of the frames that hold an object.",
    # A new primary against the old.
    "estimate": "This is an estimate, since there is no truth. It rests on agreement with {referees}, and flatters a "
    "model that makes the same mistakes.",
    "better": "{primary} is better than {against}.",
    "worse": "{primary} is worse than {against}.",
    "seems_better": "{primary} seems better than {against}.",
    "seems_worse": "{primary} seems worse than {against}.",
    "undecided": "These frames do not show that {primary} is better or worse than {against}.",
    "difference": "On the {n:,.0f} frames that they share, its {measure} is {new:.3f} against {old:.3f}.",
    "difference_interval": "The 95% interval of the difference is {ci_low:+.3f} to {ci_high:+.3f} (corrected "
    "p = {p_holm:p} {basis}).",
    "changed": "It got better on {better:,.0f} of them and worse on {worse:,.0f}.",
    "rate": "The {measure} goes from {old:.1%} to {new:.1%}.",
}
