"""The methods paragraph of an observers analysis, and the works that it cites."""

from collections.abc import Iterator, Mapping
from typing import Any

import xarray as xr

from patchyard.analyses.observers.chapter.tables import correlated
from patchyard.methods.behaviour.metacognition import FEWEST_ERRORS, LEAST_D_PRIME, MOST_RATINGS
from patchyard.pages.citations import cited
from patchyard.pages.wording import corrected, kappa_scope, labels
from patchyard.studies.wording import counted

_LEARNERS = {
    "svm": "a support vector machine",
    "rvm": "a relevance vector machine (Tipping & Faul, 2003)",
    "prototype": "the prototype learner",
    "kmeans": "K-means with the nearest centre of each class",
    "logistic": "logistic regression",
}


def methods(name: str, node: xr.Dataset, section: Mapping[str, Any]) -> tuple[str, list[str]]:
    sentences = [f'The analysis "{name}" follows Graf & Wichmann (2004).', *_answers(node, section)]
    if "learner" in node.coords:
        sentences += _models(node, section)
    text = " ".join(sentences)
    return text, cited(text, section)


def _answers(node: xr.Dataset, section: Mapping[str, Any]) -> Iterator[str]:
    if simulation := section["simulate"]:
        yield (
            f"It has {counted(node.sizes['subject'], 'simulated observers')}, and no people. "
            f"Each saw {simulation['coverage']:.0%} of the stimuli, and answered by a diffusion "
            f"process whose drift grew with distance from the hyperplane of "
            f"{node.attrs['generator']}, which favours that model."
        )
    if node.attrs["answers"] != "choices":
        return
    yield "A pair of classes kept the trials whose stimulus and answer both lay in it."
    if limits := (section["trials"] or {}).get("rt_limits"):
        yield f"Trials outside {limits[0]:g} to {limits[1]:g} s were left out."
    if count := node.attrs["majority"]:
        yield (
            f"For {counted(count, 'stimuli')} with no true class, an error was disagreement "
            "with the majority of the other subjects, and ties were not scored."
        )
    yield "d′ and the bias η came from the rates (k + ½)/(n + 1) of correct answers to each class."
    if "meta_d_prime" in node:
        yield (
            "Meta-d′ (Maniscalco & Lau, 2012) was fitted by maximum likelihood, with 1/(2 × "
            f"ratings) added to each count, for subjects with at least {FEWEST_ERRORS} errors and "
            f"a d′ of {LEAST_D_PRIME} or more. A scale of more than {MOST_RATINGS} values was cut "
            "at each subject's quartiles."
        )
    yield (
        "Error consistency is κ on being right or wrong (Geirhos, Meding & Wichmann, 2020)"
        f"{kappa_scope(node)}."
    )


def _models(node: xr.Dataset, section: Mapping[str, Any]) -> Iterator[str]:
    *others, last = (_LEARNERS.get(each, each) for each in labels(node, "learner"))
    learners = f"learners were {', '.join(others)} and {last}" if others else f"learner was {last}"
    yield (
        f"In each representation ({', '.join(labels(node, 'features'))}), a pair's stimuli were "
        f"centred and scaled to unit length, with every principal component kept. The "
        f"{learners}. Errors and distances were held out in {section['folds']}-fold "
        f"cross-validation, with any C or K chosen by {section['inner_folds']} inner folds; the "
        "trials of one stimulus or group, and identical stimuli, stayed in one fold."
    )
    if "error" in node:
        yield "Each subject's trials were fitted with the true labels and with their own answers."
    if "spearman" in node and "subjects" in node.attrs:  # release 1.0.0 took plain means
        yield "Each subject's own level and scale were removed before averaging over subjects."
    if "spearman" in node:
        yield (
            f"Spearman's r was taken over stimuli between {correlated(node)}. Its 95% intervals "
            f"and paired differences came from {section['resamples']:,} bootstrap resamples of "
            f"subjects and stimuli, without refitting.{corrected(node, 'models or pairs')} "
            "The noise ceiling is the square root of the split-half reliability of the mean "
            "responses."
        )
