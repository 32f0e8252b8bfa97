"""`jink net train`: a model from simulated scenes, labelled clips and recordings."""

import importlib.util
from pathlib import Path
from typing import Iterable, Optional, Sequence, Tuple

import click

from ...common.outputs import check_output, drafting
from ...errors import InputError
from ..options import emit_json, json_option
from .options import footage_options, in_words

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
def command(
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

    from ....models.network.training.data import dataset as lessons
    from ....models.network.training.data import labels

    check_output(output, tables, overwrite=False)
    labelled = labels.gather_labels(tables, harmless)
    for package in ("torch", "safetensors", "huggingface_hub"):
        if importlib.util.find_spec(package) is None:
            raise InputError(
                f"training needs {package}; install it with `pip install '.[train]'` in jink's folder"
            )

    import torch

    from ....models.network.accuracy import accuracy_on
    from ....models.network.forms import FORMS
    from ....models.network.model import Model
    from ....models.network.training import export, fit, mobilenet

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
    with drafting(output) as draft:
        draft.write_bytes(model.content)

    accuracy = accuracy_on(model, held_back)
    if as_json:
        emit_json({"model": output, "recipe": recipe, **accuracy._asdict()})
        return
    click.echo(f"On scenes held back, {in_words(accuracy)}.")
    click.echo(f"Wrote {output}. Check it with `jink net score --model`, and fly it as network.model.")
