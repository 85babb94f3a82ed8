import io
import json

import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import Text, Tokenize
from tests.features.common import computed

WORDS = {"?": 0, "</s>": 1, "green": 2, "tea": 3, "0": 4, "汉": 5, "语": 6}


@pytest.fixture
def path(tmp_path):
    pytest.importorskip("tokenizers")
    text, end = (
        {"Sequence": {"id": "A", "type_id": 0}},
        {"SpecialToken": {"id": "</s>", "type_id": 0}},
    )
    tokenizer = {
        "version": "1.0",
        "model": {"type": "WordLevel", "vocab": WORDS, "unk_token": "?"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [text, end],
            "pair": [text, end, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"</s>": {"id": "</s>", "ids": [1], "tokens": ["</s>"]}},
        },
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    return tmp_path / "tokenizer.json"


def test_tokens_with_none_added(path):
    feature = Tokenize("x", tokenizer=path, default="tea tea")
    assert computed(feature, x=[b"green tea pot", b"", None]) == [[2, 3, 0], [3, 3], [3, 3]]
    assert feature.num_embeddings == 7
    steps = Tokenize("x", tokenizer=path, sequence=True)
    assert computed(steps, x=["green tea;;tea"]) == [[[2, 3], [4], [3]]]
    with pytest.raises(fl.DataError, match=r"record 1.*UTF-8"):
        computed(feature, x=[b"tea", b"\xff"])


def test_the_tokenizer_is_saved_with_the_features(path, tmp_path):
    text = {"half_width": True, "simplified": True, "case": "lower", "split_chinese": True}
    fl.Features({"x": Tokenize(tokenizer=path, text=text)}).save(tmp_path / "saved")
    path.unlink()
    rows = fl.Features.load(tmp_path / "saved")(pa.record_batch({"x": ["ＴＥＡ漢語"]}))
    assert rows["x"].to_pylist() == [[3, 5, 6]]


def test_sentencepiece(tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    texts, model = ["green tea", "black tea with milk", "jam on toast"], io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=model, vocab_size=22, minloglevel=2
    )
    (tmp_path / "model").write_bytes(model.getvalue())
    expected = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(texts)
    assert computed(Tokenize("x", tokenizer=tmp_path / "model"), x=texts) == expected


def test_text():
    assert Text(drop="-", drop_spaces=True, max_length=4, case="upper")("t-e a pot") == "TEAP"


@pytest.mark.parametrize("content", [b"", b"{}", b"words"])
def test_a_file_that_is_no_tokenizer(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(fl.SpecError, match=r"empty|expected a tokenizer"):
        Tokenize(tokenizer=tmp_path / "file")
