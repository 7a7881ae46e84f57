"""`patchyard experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from patchyard.cli.terminal import Overrides, StudyArgument, show, tell


def experiment(
    study: StudyArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write the page.")
    ],
    overrides: Overrides = None,
) -> None:
    """Write a page on which people classify the study's stimuli, in a browser or under JATOS."""
    from patchyard.storage.readers.study_files import load_study

    loaded = load_study(study, overrides or ())

    from patchyard.pages.experiment.export import answer_keys, check_folder, export_page, write_key
    from patchyard.pages.experiment.library import find_library
    from patchyard.storage.files.problems import writable
    from patchyard.studies.wording import some
    from patchyard.tasks.images.stimuli import copy_lists, experiment_stimuli, with_training

    loaded = with_training(loaded)
    folder, settings = output.resolve(), loaded.experiment
    check_folder(folder)
    library, stimuli = find_library(settings.jspsych), experiment_stimuli(loaded)
    keys = answer_keys(settings, stimuli.classes)
    shown = stimuli.prepared(keys.values())
    pictures = ((each.name, each.pixels) for each in shown)
    spare = [each.name for each in shown if each.spare]
    copies = copy_lists(shown, loaded.seed)
    labels = {each.name: each.label for each in shown}
    with writable(f"the folder {folder}"):
        export_page(folder, pictures, keys, settings, library, loaded.seed, spare, copies, labels)
        key = write_key(folder, [(each.name, each.image, each.label) for each in shown])
    if poor := [each.image for each in shown if each.poorly_aligned]:
        tell(f"warning: these faces aligned poorly, and are still shown: {some(poor)}.")
    if settings.colour is None and stimuli.images.in_colour.colour and not stimuli.images.colour:
        show('The stimuli are grey, as the analyses see them. Set "colour" to show their colour.')
    answers = ", ".join(f"{pressed} = {label}" for pressed, label in keys.items())
    if "button1" in keys:
        answers = f"none, but a button for each of {len(keys):,} classes"
    count = len(shown) - len(spare)
    noun = "stimulus" if count == 1 else "stimuli"
    tested = min(settings.trials, len(copies) or count)
    if settings.training:
        show(
            f"Each subject has {settings.training:,} trials with feedback, then {tested:,} without."
        )
        answers = f"{', '.join(keys)}; for classes that are drawn for each subject"
    else:
        show(f"Each subject sees {tested:,} of {count:,} {noun}.")
    if copies:
        show(
            f"Number the subjects: every {len(copies[0][1])} in a row see each image at each level."
        )
    show(f"Keys: {answers}\nPage: {folder / 'index.html'}\nNot for subjects: {key}")
