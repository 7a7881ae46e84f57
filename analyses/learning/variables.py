"""What the group of a learning analysis holds."""

from patchyard.storage.results.variables import Schema
from patchyard.tasks.trials.variables import TRIALS

NATS = "nats a trial"

LEARNING = Schema(
    "learning/<name>",
    "How well each rule, shown what a subject saw, predicts that subject's next answer.",
    {
        "features": "representation",
        "rule": "learning rule",
        "baseline": "`guess`; `curve`, which knows the truth and is right ever more often; and "
        "`habit`, which is `curve` with the subject's bias and earlier answers to the same image",
        "subject": "subject",
        "trial": "number of a trial, by subject and in the order shown",
        "block": "trials with feedback by the end of a block of the learning curve",
        "kind": "kind of stimulus, among the trials without feedback",
        "condition": "a condition of `by`",
        "setting": "a value of a parameter, as in `rate=0.3`",
        "length": "trials after which a simulated experiment might end",
        "log_loss": ("mean log loss of the predictions, one step ahead", NATS),
        "baseline_log_loss": ("the same for a baseline", NATS),
        "gain": ("the baseline's log loss less the rule's; intervals hold for all models", NATS),
        "added": ("the same for the rule combined with that baseline", NATS),
        "rote_log_loss": ("log loss of a rule that knows only which images are the same", NATS),
        "rote_gain": ("that less `log_loss`; intervals hold for all models", NATS),
        "accuracy": "share of people's answers that are right",
        "learning_accuracy": "the same in a block of the trials with feedback",
        "transfer_accuracy": "the same for a kind of stimulus without feedback",
        "learning_predicted": "the share that a rule expects to be right, in a block",
        "transfer_predicted": "the same for a kind of stimulus",
        "learning_misfit": "`learning_accuracy` less `learning_predicted`; intervals hold for all "
        "blocks, kinds and conditions at once",
        "transfer_misfit": "the same for transfer",
        "subjects_needed": "simulated learners that would put this model behind the best with 80% "
        "power; NaN where those that were simulated show no sure difference",
        "subject_accuracy": "share of a subject's answers that are right",
        "subject_log_loss": ("a subject's mean log loss", NATS),
        "baseline_subject_log_loss": ("the same for a baseline", NATS),
        "rule_posterior": "probability that the subject follows this rule, of those compared on "
        "these features, from even odds",
        "parameter_posterior": "probability that the subject has this value of a parameter, given "
        "the rule; NaN for another rule's parameter",
        "never_learned": "probability that the subject's learning curve rose by less than a tenth "
        "of the way from guessing to being always right",
        "subject_classes": "the class that each `option` is for a subject",
        "predicted": "probability of each of the subject's classes, before the answer",
        "p_response": "that of the answer which was given; NaN if it is not scored",
        "baseline_p_response": "the same for a baseline",
        "feedback": "whether the truth was shown after the trial",
        "task": "the task that the trial is part of",
        **{name: TRIALS[name] for name in TRIALS if name not in ("trial_pair", "trial_rating")},
        "trial_truth": "true class",
    },
    order=("features", "rule", "condition"),
)
