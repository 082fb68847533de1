"""Synthesise the tests' voices: `python -m tools.voices`, after `pip install piper-tts huggingface_hub`.

The five Piper voices were trained by Bryce Beattie on public-domain LibriVox recordings. Synthesis is random, so each
run gives slightly different audio; the files in tools/scenes/voices are the ones that count.
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

FOLDER = Path(__file__).parents[1] / "tools/scenes/voices"
RATE = 16_000
PAUSE_S = 0.15

SCRIPTS = {
    "en_US-ljspeech-medium": """
        The ferry leaves at a quarter past six, so we should be at the harbour well before then. I have packed cheese,
        apples and a flask of strong coffee. If the fog lifts, you can see the lighthouse from the upper deck, and
        sometimes a few seals on the rocks below it. Last year the crossing was so rough that nobody touched their
        breakfast. My brother swears that it helps to watch the horizon, but he was the first to go green. We can hire
        bicycles on the other side, and ride out to the old village by noon. Just remember to bring a warm jacket.""",
    "en_US-john-medium": """
        I checked the figures again this morning, and the pump is using far more power than it should. Either the filter
        is blocked, or one of the valves has jammed half open. We could shut the whole line down on Thursday, when the
        shop is quiet, and take a proper look. That would cost us about three hours. What worries me is the noise from
        the bearing, which was not there in June. Could you ask the supplier how soon they can ship a new one? I would
        rather change it now than have it seize in the middle of a busy night.""",
    "en_GB-cori-high": """
        Sow the beans in early spring, about two inches deep, and cover them with a little straw. They dislike cold, wet
        soil, so do not be in a rush. Once the shoots appear, give each one a cane to climb, and water them in the
        evening. Slugs are the usual enemy, although pigeons can strip a whole row in a single afternoon. By July you
        will have more than you can possibly eat. Pick them young, share them with the neighbours, and leave a few pods
        to dry for next year. Nothing else in the garden gives so much pleasure for so little work.""",
    "en_US-kristin-medium": """
        Good evening, here is the weather for the weekend. Showers will spread from the west overnight, turning heavy
        over the hills, with a chance of thunder by dawn. Saturday should be brighter, though a brisk northerly wind
        will make it feel rather chilly along the coast. Temperatures will reach twelve or thirteen degrees at best. On
        Sunday, high pressure builds, and most places can enjoy long spells of sunshine. Drivers should watch for
        patches of ice early on Monday. We will have another forecast just after the news at ten.""",
    "en_US-norman-medium": """
        When I was a boy, my uncle kept a workshop behind the railway station, where he mended clocks and radios. Every
        shelf was crowded with springs, dials and tiny brass wheels. He never threw anything away, yet he could find any
        screw in a moment. On rainy days he let me wind the big machines by the window, and we would wait together for
        them all to strike. They never quite agreed. He used to say that a man who owns one watch knows the hour, while
        a man who owns fifty has a good excuse for being late.""",
}


def load(model: str) -> PiperVoice:
    locale, name, quality = model.split("-")
    weights, config = (
        hf_hub_download("rhasspy/piper-voices", f"en/{locale}/{name}/{quality}/{model}.{suffix}")
        for suffix in ("onnx", "onnx.json")
    )
    return PiperVoice.load(weights, config)


def speak(voice: PiperVoice, script: str) -> np.ndarray:
    pause = np.zeros(round(PAUSE_S * voice.config.sample_rate), np.float32)
    sentences = voice.synthesize(" ".join(script.split()))
    speech = np.concatenate([part for sentence in sentences for part in (sentence.audio_float_array, pause)])
    speech = soxr.resample(speech, voice.config.sample_rate, RATE, "VHQ")
    return 0.7 * speech / np.abs(speech).max()


def main() -> None:
    for model, script in SCRIPTS.items():
        speech = speak(load(model), script)
        path = FOLDER / f"{model.split('-')[1]}.ogg"
        soundfile.write(path, speech, RATE, compression_level=0.4)
        print(f"{path.name}: {len(speech) / RATE:.1f} s, {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
