"""Settings for detection, the alarm, the camera's mount and the network."""

from typing import Literal, Optional

from msgspec import Meta, Struct
from typing_extensions import Annotated

from ..camera.settings import PATH
from ..common.process import core_count


class DetectorSettings(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[
        str,
        Meta(description="stereo or mono, as auto chooses; or a published model: bilgmd, lgmd or net"),
    ] = "auto"
    backend: Annotated[
        Literal["auto", "cpu", "cuda"],
        Meta(description="Where kernels run; auto takes a GPU if there is one"),
    ] = "auto"
    threads: Annotated[
        Optional[Annotated[int, Meta(ge=1, le=64)]],
        Meta(
            description="CPU threads for decoding; unset, 2 in a live run and every core up to 8 in a replay"
        ),
    ] = None
    dehaze: Annotated[bool, Meta(description="Dehaze frames before the detector")] = False
    network: Annotated[bool, Meta(description="With one camera, weigh the network's output too")] = True
    act_on_one_camera: Annotated[
        bool, Meta(description="Let one camera move the aircraft, though it errs more often than two")
    ] = False

    def decoders(self, live: bool) -> int:
        return self.threads or (2 if live else min(core_count(), 8))


class AlarmSettings(Struct, frozen=True, forbid_unknown_fields=True):
    radius_m: Annotated[float, Meta(ge=0.02, le=3, description="The aircraft's radius")] = 0.35
    horizon_s: Annotated[
        float, Meta(ge=0.1, le=5, description="A moving object alarms when it will hit within this time")
    ] = 1.2
    brake_delay_s: Annotated[
        float, Meta(ge=0, le=3, description="From the alarm until braking takes full effect")
    ] = 0.5
    brake_mps2: Annotated[float, Meta(ge=0.2, le=30, description="How hard the aircraft brakes")] = 2.5
    standoff_m: Annotated[
        float, Meta(ge=0, le=20, description="The gap to keep from a fixed obstacle, once stopped")
    ] = 0.5


class MountSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How the camera is turned from looking forward and level: yaw first, then pitch, then roll."""

    yaw_deg: Annotated[float, Meta(ge=-180, le=180, description="Turned to the right")] = 0.0
    pitch_deg: Annotated[float, Meta(ge=-90, le=90, description="Tilted up")] = 0.0
    roll_deg: Annotated[float, Meta(ge=-180, le=180, description="Right side down")] = 0.0


class NetworkSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The MobileNetV2-LSTM, and what runs it."""

    model: Annotated[
        Optional[str], Meta(description="A model from `jink net train`, in place of jink's own", extra=PATH)
    ] = None
    engine: Annotated[
        Literal["auto", "onnxruntime", "tensorrt"],
        Meta(description="What runs the model; auto takes TensorRT where the kernels run on a GPU"),
    ] = "auto"
    lag_s: Annotated[
        float, Meta(ge=0.005, le=0.1, description="A result is used this long after its frame was captured")
    ] = 0.015
    cache: Annotated[
        Optional[str], Meta(description="The folder for built engines, in place of ~/.cache/jink", extra=PATH)
    ] = None
