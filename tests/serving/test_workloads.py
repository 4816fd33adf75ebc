import io
import json
import re

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from runners.errors import InputError
from runners.serving.datasets import DatasetPrompts
from runners.serving.prompts import SyntheticPrompts
from runners.suite.workload import Dataset, Workload


def frames_of(clip):
    with av.open(io.BytesIO(clip)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def write_list(folder, entries, name="list.json"):
    as_lines = "\n".join(map(json.dumps, entries))
    (folder / name).write_text(as_lines if name.endswith("l") else json.dumps(entries))


def read(folder, modality="image", **keys):
    return DatasetPrompts(Dataset(**{"path": ".", **keys}), modality, 0, folder)


def asking(question, **keys):
    return {"conversations": [{"from": "human", "value": question}], **keys}


@pytest.mark.parametrize("modality", ["text", "image", "video"])
def test_a_seed_repeats_its_prompts_and_no_two_are_alike(modality):
    workload = Workload(modality=modality, image_size="32x32", video_size="32x32", frames=2)
    prompts = SyntheticPrompts(workload, salt=1)
    assert prompts(3) == SyntheticPrompts(workload, salt=1)(3)
    others = [prompts(3), prompts(4), SyntheticPrompts(workload, salt=2)(3)]
    assert len({prompt.media or prompt.text for prompt in others}) == 3


def test_images_have_the_size_and_count_asked_for():
    prompt = SyntheticPrompts(Workload(modality="image", image_size="101x37", media_count=2))(0)
    first, second = (Image.open(io.BytesIO(media.data)) for media in prompt.media)
    assert first.size == second.size == (101, 37)
    assert first.tobytes() != second.tobytes()


def test_clips_differ_in_every_decoded_frame_and_are_as_dense_as_footage():
    prompts = SyntheticPrompts(Workload(modality="video", frames=12, video_length="3s"))
    clips = [prompts(number).media[0].data for number in (0, 1)]
    first, second = map(frames_of, clips)
    assert [frame.shape for frame in first] == [(360, 640, 3)] * 12
    assert all((one != other).any() for one, other in zip(first, second, strict=True))
    with av.open(io.BytesIO(clips[0])) as container:
        assert container.duration == pytest.approx(3e6, rel=0.01)
    assert 0.04 < 8 * len(clips[0]) / (12 * 640 * 360) < 0.4


@pytest.mark.parametrize("name", ["list.json", "list.jsonl"])
def test_a_list_gives_each_media_file_once(tmp_path, name):
    (tmp_path / "media").mkdir()
    Image.new("RGB", (8, 8)).save(tmp_path / "media" / "a.png")
    entries = [asking("<image>\nWhat is it?", image="a.png")] * 2 + [asking("No image")]
    write_list(tmp_path, entries, name)
    prompts = read(tmp_path, media="media")
    prompts.check([0])
    assert len(prompts.entries) == 1
    assert (prompts(0).text, prompts(0).media[0].mime_type) == ("What is it?", "image/png")


def test_the_caption_list_of_sharegpt4video_needs_no_questions(tmp_path):
    clip = SyntheticPrompts(Workload(modality="video", video_size="32x32"))(0).media[0].data
    (tmp_path / "a.mp4").write_bytes(clip)
    write_list(tmp_path, [{"video_id": "a", "video_path": "a.mp4", "captions": []}], "v.jsonl")
    prompts = read(tmp_path, "video")
    prompts.check([0])
    assert prompts(0).text
    assert prompts(0).media[0].data == clip


def test_missing_media_is_named_unless_it_may_be_skipped(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg")
    write_list(tmp_path, [asking("?", image="a.jpg"), asking("?", id="lost", image="b.jpg")])
    with pytest.raises(InputError, match=r"entry 'lost': .*b\.jpg is missing"):
        read(tmp_path)
    assert len(read(tmp_path, skip_missing=True).entries) == 1


@pytest.mark.parametrize("modality", ["image", "video"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_empty_or_cut_media_is_named(tmp_path, modality, kept):
    whole = SyntheticPrompts(Workload(modality=modality, frames=2))(0).media[0].data
    (tmp_path / "cut").write_bytes(whole[: int(kept * len(whole))])
    write_list(tmp_path, [asking("?", id=7, **{modality: "cut"})])
    with pytest.raises(InputError, match=r"entry '7': .*cut is unreadable"):
        read(tmp_path, modality).check([0])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b'{"image": "a"}\n\n{"image": ', "line 3 is not valid JSON"),
        (b"[1]", "entry 1 is not an object"),
        (b'[{"image": 5}]', "expected a file name"),
        (b"[]", "has no image entries"),
        (b"\xff\xfe[", "not JSON in UTF-8"),
    ],
)
def test_a_wrong_list_is_refused_with_the_reason(tmp_path, content, reason):
    (tmp_path / "list.json").write_bytes(content)
    with pytest.raises(InputError, match=re.escape(reason)):
        read(tmp_path)


_VALUES = st.recursive(
    st.none() | st.integers() | st.text("ab\0 ", max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["image", "conversations", "value", "id"]), inner)
    ),
)


@given(entries=st.lists(_VALUES, max_size=3))
def test_any_list_without_its_media_is_an_input_error(tmp_path_factory, entries):
    folder = tmp_path_factory.mktemp("list")
    write_list(folder, entries)
    with pytest.raises(InputError):
        read(folder)
