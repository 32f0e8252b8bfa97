"""`jink net`: trains, scores and compiles the MobileNetV2-LSTM."""

import importlib.util
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterable, Optional, Sequence, Tuple

import click

from ..common.files import atomic_write, check_output
from ..errors import InputError
from ..perception.settings import NetworkSettings
from ..settings import load_settings
from ..sim.scenes.options import SimOptions, assign_kinds
from .options import config_option, emit_json, json_option, option_group, set_option
from .scene_options import MAX_SEEDS, held_out_seed_option

_model_option = click.option(
    "--model", type=click.Path(), metavar="FILE", help="From `jink net train`.  [default: jink's own]"
)


model_options = option_group(_model_option, config_option, set_option, json_option)


def footage_options(command: Callable[..., None]) -> Any:
    path = click.Path(path_type=Path)
    harmless = click.option(
        "--harmless", multiple=True, type=path, help="A recording or video in which nothing hits; repeatable."
    )
    return click.argument("tables", nargs=-1, type=path, metavar="[LABELS.csv]...")(harmless(command))


def network_settings(
    model: Optional[str], config: Optional[Path], assignments: Sequence[str]
) -> NetworkSettings:
    return load_settings(config, assignments, {"network.model": model}).network


def in_words(accuracy: Any) -> str:
    balanced, recall, specificity = (
        "-" if share is None else f"{share:.1%}"
        for share in (accuracy.balanced, accuracy.recall, accuracy.specificity)
    )
    return (
        f"{balanced} of {accuracy.frames} frames right, with classes balanced: "
        f"{recall} of those within 0.5 s of a hit, and {specificity} of the rest"
    )


SCENES = {"default": 3600, "paper": 300}
EPOCHS = 5
MAX_SCENES = 100_000  # where the held-out seeds begin
_PATH = click.Path(path_type=Path)


@click.command("train")
@footage_options
@click.option("-o", "--output", required=True, type=_PATH, metavar="MODEL.onnx", help="A new file.")
@click.option("--form", "form_name", default="default", show_default=True, type=click.Choice(list(SCENES)))
@click.option(
    "--scenes", type=click.IntRange(0, MAX_SCENES), help="To simulate.  [default: 3600; 300 for paper]"
)
@click.option("--epochs", default=EPOCHS, show_default=True, type=click.IntRange(1, 1000))
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0, 2**32 - 1))
@click.option(
    "--pretrained",
    type=_PATH,
    metavar="FILE",
    help="MobileNetV2's model.safetensors, in place of a download.",
)
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Cores.  [default: every core]")
@json_option
def train(
    tables: Tuple[Path, ...],
    output: Path,
    harmless: Tuple[Path, ...],
    form_name: str,
    scenes: Optional[int],
    epochs: int,
    seed: int,
    pretrained: Optional[Path],
    jobs: Optional[int],
    as_json: bool,
) -> None:
    """Train the network on simulated scenes, and on any footage of yours.

    A table has the columns file, kind (collision or harmless), onset_frame and contact_frame.
    The same command gives the same model on the same machine.
    """
    from tqdm import tqdm

    from ...models.network.training.data import dataset as lessons
    from ...models.network.training.data import labels

    check_output(output, tables, overwrite=False)
    labelled = labels.gather_labels(tables, harmless)
    for package in ("torch", "safetensors", "huggingface_hub"):
        if importlib.util.find_spec(package) is None:
            raise InputError(
                f"training needs {package}; install it with `pip install '.[train]'` in jink's folder"
            )

    import torch

    from ...models.network.evaluation import accuracy_on
    from ...models.network.forms import FORMS
    from ...models.network.model import Model
    from ...models.network.training import export, fit, mobilenet

    def progress(stage: str, items: Sequence) -> Iterable:
        return tqdm(items, stage, leave=False, disable=as_json or None)

    try:
        weights = mobilenet.pretrained(pretrained)
    except ValueError as error:
        raise InputError(str(error)) from None
    form, scenes = FORMS[form_name], SCENES[form_name] if scenes is None else scenes
    taught, held_back = lessons.split_by_scene(
        lessons.build_dataset(form, scenes, labelled, jobs, as_json), seed
    )
    if jobs:
        torch.set_num_threads(jobs)
    recipe = f"jink net train --form {form_name} --scenes {scenes} --epochs {epochs} --seed {seed}"
    recipe += f" --jobs {torch.get_num_threads()}" + f", with {len(labelled)} labelled clips" * bool(labelled)
    model = Model(export.exported(fit.fit(form, weights, taught, epochs, seed, progress), recipe))
    with atomic_write(output) as draft:
        draft.write_bytes(model.content)

    accuracy = accuracy_on(model, held_back)
    if as_json:
        emit_json({"model": output, "recipe": recipe, **accuracy._asdict()})
        return
    click.echo(f"On scenes held back, {in_words(accuracy)}.")
    click.echo(f"Wrote {output}. Check it with `jink net score --model`, and fly it as network.model.")


_VERDICTS = {True: "warned", False: "missed", None: "quiet"}


@click.command("score")
@footage_options
@click.option(
    "--seeds", default=300, show_default=True, type=click.IntRange(1, MAX_SEEDS), help="Scenes to simulate."
)
@held_out_seed_option
@click.option("--fps", default=30.0, show_default=True, help="Of the simulated camera.")
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Processes.  [default: every core]")
@model_options
def score(
    tables: Tuple[Path, ...],
    harmless: Tuple[Path, ...],
    seeds: int,
    first_seed: int,
    fps: float,
    jobs: Optional[int],
    model: Optional[str],
    config: Optional[Path],
    assignments: Tuple[str, ...],
    as_json: bool,
) -> None:
    """Score the network alone.

    On the clips that the tables list and any harmless ones, or else on simulated scenes of 640x480.
    """
    settings, options = network_settings(model, config, assignments), SimOptions(fps=fps)

    from ...benchmarks import net as scoring
    from ...models.network.training.data.labels import gather_labels
    from ..perception.network.loading import load_model
    from ..sim.workers import map_scenes

    load_model(settings.model)  # refused here, before any process starts
    labels = gather_labels(tables, harmless)
    if labels:
        outcomes = map_scenes(partial(scoring.score_clip, settings), labels, jobs, as_json)
    else:
        scenes = assign_kinds((), range(first_seed, first_seed + seeds), options)
        outcomes = map_scenes(partial(scoring.score_scene, settings, options), scenes, jobs, as_json)

    for name, _, _, warned, false_alarm, first_s in outcomes if labels else ():
        if as_json:
            emit_json({"clip": name, "warned": warned, "false_alarm": false_alarm, "first_alarm_s": first_s})
        else:
            verdict = "false alarm" if false_alarm else _VERDICTS[warned]
            click.echo(f"{verdict:<12}{'' if first_s is None else f'{first_s:.2f} s':>10}  {name}")
    accuracy, scene_count, threats, warned_count, false_alarms = total = scoring.total(outcomes)
    if as_json:
        emit_json({**accuracy._asdict(), **dict(list(total._asdict().items())[1:])})
        return
    in_time = "collisions warned in time" if labels else f"throws warned {scoring.WARNING_S} s ahead"
    click.echo(in_words(accuracy))
    click.echo(
        f"Alarming above {scoring.ALARM_PROBABILITY}: {warned_count} of {threats} {in_time}, "
        f"and a false alarm in {false_alarms} of {scene_count} {'clips' if labels else 'scenes'}"
    )


@click.command("build")
@model_options
def build(model: Optional[str], config: Optional[Path], assignments: Tuple[str, ...], as_json: bool) -> None:
    """Compile the TensorRT engine for this board.

    It is checked against ONNX Runtime, and cached. Otherwise the first run does this.
    """
    settings = network_settings(model, config, assignments)

    from ...kernels.cuda.gpu import find_gpu
    from ..perception.network.loading import TensorRtModel, load_model

    loaded, (gpu, problem) = load_model(settings.model), find_gpu()
    if not gpu:
        raise InputError(
            f"no engine can be built: {problem}; none is needed, as ONNX Runtime runs the network here"
        )
    if not as_json:
        click.echo(f"Preparing the engine for {gpu}. A new one can take some minutes.")
    try:
        compiled = TensorRtModel(loaded, settings.cache)
    except ValueError as error:
        raise InputError(str(error)) from None
    if compiled.unsaved:
        raise InputError(compiled.unsaved)
    if as_json:
        facts = {"gpu": gpu, "precision": compiled.built.precision, "cached": compiled.error is None}
        emit_json({"engine": compiled.path, **facts, "error": compiled.error})
        return
    how = "already built" if compiled.error is None else f"within {compiled.error:.2g} of ONNX Runtime"
    click.echo(f"{compiled.path}: {compiled.description}, {how}")


@click.group("net", commands=[train, score, build])
def command() -> None:
    """Train, score and compile the network."""
