"""Image files as people have them, against Pillow, and `puna run --image`."""

import io
import shutil
import struct
import subprocess
import zlib

import gguf
import numpy as np
import pytest
from model_runs import FIXTURES, SIGHTED, convert
from PIL import Image, ImageOps

PICTURE = Image.open(SIGHTED / "tall.jpg").copy()
WIDE = SIGHTED / "wide.png"
GREEDY = ("--temp", "0", "--ignore-eos", "-n", "12", "-t", "1")


@pytest.fixture
def read(build_folder):
    def read_pixels(path, *size_and_filter):
        output = subprocess.check_output([build_folder / "read_image", path, *map(str, size_and_filter)])
        size, pixels = output.split(b"\n", 1)
        return np.frombuffer(pixels, np.uint8).reshape(*map(int, reversed(size.split())), 3).astype(int)

    return read_pixels


@pytest.fixture
def run(puna):
    def run_puna(*arguments, model=SIGHTED / "qwen3-vl", status=0, typed=b""):
        done = subprocess.run([puna, "run", model, *GREEDY, *arguments], input=typed, capture_output=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout, done.stderr.decode()

    return run_puna


def as_seen(path):
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    return np.array(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB"))


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *[("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")],
        ("JPEG", "RGB", {"progressive": True, "subsampling": 0}),
        *[("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        ("PNG", "P", {"transparency": bytes(range(0, 256, 2))}),
        ("WEBP", "RGB", {}),
        ("WEBP", "RGBA", {"lossless": True}),
    ],
)
def test_pixels_are_those_of_pillow(read, tmp_path, kind, mode, options):
    image = PICTURE.convert(mode)
    if mode.endswith("A"):
        image.putalpha(Image.linear_gradient("L").resize(image.size))
    path = tmp_path / "any NAME.bin"
    path.write_bytes(encoded(image, kind, **options))
    # Blending rounds in another way.
    assert np.abs(read(path) - as_seen(path)).max() <= (1 if mode in ("RGBA", "LA", "CMYK", "P") else 0)


def test_sixteen_bits_are_as_bright_as_eight(read, tmp_path):
    grey = np.array(PICTURE.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert np.abs(read(tmp_path / "deep.png")[..., 0] - grey).max() <= 1


@pytest.mark.parametrize("orientation", range(10))
def test_a_photograph_is_turned_upright(read, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PICTURE.save(tmp_path / "turned.jpg", exif=exif)
    assert np.array_equal(read(tmp_path / "turned.jpg"), as_seen(tmp_path / "turned.jpg"))


def test_stray_bytes_in_and_after_a_photograph_do_no_harm(read, tmp_path):
    clean = encoded(PICTURE, "JPEG")
    (tmp_path / "a.jpg").write_bytes(clean.replace(b"\xff\xda", b"\0\0\xff\xda", 1) + b"a phone's video")
    assert np.array_equal(read(tmp_path / "a.jpg"), as_seen(io.BytesIO(clean)))


@pytest.mark.parametrize("method", [Image.LANCZOS, Image.BILINEAR, Image.BICUBIC])
def test_resizing_gives_the_bytes_of_pillow(read, method):
    for size in [(30, 19), (1, 1), (7, 19), (30, 44), (64, 5), (211, 97)]:
        # The width goes first, as in torchvision. From version 13 on, Pillow sometimes starts with the height.
        wanted = Image.open(WIDE).resize((size[0], 19), method).resize(size, method)
        assert np.array_equal(read(WIDE, *size, int(method)), np.array(wanted)), size


def claiming(width, height):
    file = WIDE.read_bytes()
    header = b"IHDR" + struct.pack(">II", width, height) + file[24:29]
    return file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]


BAD_FILES = {
    "is empty": b"",
    "not JPEG, PNG or WebP": b"Dear reader",
    "it is GIF": encoded(PICTURE, "GIF"),
    "it is HEIC": b"\0\0\0\x18ftypheic",
    "an animation": encoded(PICTURE, "WEBP", save_all=True, append_images=[PICTURE.rotate(90)]),
    "as JPEG: Premature end": encoded(PICTURE, "JPEG")[:-500],
    "as PNG": WIDE.read_bytes()[:-500],
    "cut off": encoded(PICTURE, "WEBP")[:-500],
    "20000 by 20000 pixels, past the limit": claiming(20000, 20000),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause_and_the_others_are_used(run, tmp_path, cause):
    bad = tmp_path / "bad.png"
    bad.write_bytes(BAD_FILES[cause])
    answer, log = run("--image", bad, "-p", "What?", status=1)
    assert not answer and "bad.png" in log and cause in log
    answer, log = run("--image", f"{bad},{WIDE}", "-p", "What?", status=1)
    assert answer == run("--image", WIDE, "-p", "What?")[0] and "1 of 2 images" in log


def test_an_image_that_the_model_cannot_take_leaves_the_others(run, tmp_path):
    Image.new("RGB", (3000, 10)).save(tmp_path / "strip.png")
    answer, log = run("--image", WIDE, "--image", tmp_path / "strip.png", "-p", "What?", status=1)
    assert answer == run("--image", WIDE, "-p", "What?")[0] and "strip.png: it has 3000 by 10 pixels" in log


def test_an_image_changes_the_answer_however_it_is_given(run, tmp_path):
    answer, log = run("--image", WIDE, "-p", "What?")
    assert not log
    assert len({answer, run("-p", "What?")[0], run("--image", SIGHTED / "tall.jpg", "-p", "What?")[0]}) == 3
    odd = shutil.copy(WIDE, tmp_path / "My photo, 1.PNG")
    assert run("--image", odd, "-p", "What?")[0] == answer
    assert run("-i", "--no-show-timings", typed=f"/image '{odd}'\r\nWhat?\r\n/regen\r\n".encode())[0] == 2 * answer
    assert (
        run("--image", WIDE, "-no-cnv", "-p", "What?")[0]
        == run("--image", WIDE, "-no-cnv", "-p", "<__media__>What?")[0]
    )


def test_a_converted_projector_serves_its_own_model_alone(run, puna, tmp_path):
    model = convert(puna, SIGHTED / "qwen3-vl", "f32", tmp_path / "model.gguf")
    own = convert(puna, SIGHTED / "qwen3-vl", "f32", tmp_path / "mmproj.gguf", "--mmproj")
    asking = ("--image", WIDE, "-p", "What?")
    assert run("--mmproj", own, *asking, model=model)[0] == run(*asking)[0]
    assert "--mmproj names" in run(*asking, model=model, status=1)[1]
    assert "takes only text" in run("--no-mmproj", *asking, status=1)[1]
    assert "another model's" in run("--mmproj", own, *asking, model=SIGHTED / "qwen35", status=1)[1]
    assert "gpt2 model takes no images" in run("--mmproj", own, *asking, model=FIXTURES / "gpt2", status=1)[1]
    assert "not a projector" in run("--mmproj", model, *asking, model=model, status=1)[1]


def test_a_model_with_an_unknown_projector_runs_as_text(run, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "mmproj.gguf", "clip")
    writer.add_string("clip.projector_type", "pixtral")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    answer, log = run("--mmproj", tmp_path / "mmproj.gguf", "-i", typed=b"What?\n")
    assert answer == run("-p", "What?")[0] and "takes only text" in log and "pixtral" in log
