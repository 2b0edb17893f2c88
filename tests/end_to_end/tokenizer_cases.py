"""Texts, and the published tokenizer pipelines with small trained vocabularies, for the tokenizer tests."""

import json
import random
from pathlib import Path

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as pre

SAMPLES = [
    "",
    " ",
    "Hello world",
    "  two leading, three trailing   ",
    "I'm sure they'RE here; it's John's, isn't it? We'Ve, she'LL, he'd, 'tis, o'ſ",
    "camelCaseWord HTTPServer XMLHttpRequest snake_case ǅungla ÉCOLE École naïve Straße İstanbul ΟΔΥΣΣΕΥΣ",
    "1 12 123 1234 12345 1234567 3.14159 1,000,000 ½ ² Ⅻ ٣٤٥٦ ४५६७ 2024-01-31T10:00",
    "one\ntwo\r\nthree\n\n\n  four\t\tfive \n \n six\r\r\x0b\x0c\x85\x1c\x00\x7f",
    "no\u00a0break \u180e mongolian\u180e\u180e \u2003em \u2028line \u3000wide\u200bzero\ufeff \u00ad \ufffd",
    "def area(r: float) -> float:\n    return 3.14 * r ** 2  # m²\n\n\nif __name__ == '__main__':\n\tprint(f\"{x!r}\")",
    "int main() {\r\n  std::vector<int> v{1,2};  // a/b\n  return v[0]&&v[1]||~0^$x;\n}\n/* */\n//\n",
    "https://example.org/a/b?c=d&e=%20#f user@example.org C:\\Users\\me </s> <b>bold</b> ## #hash ▁mark a▁▁b",
    "今天天气很好，我们去公园散步吧。中文English混合Text、标点「符号」々〆〇 𠀀𠀁 ﬁ ㍿",
    "東京タワーは333メートルです。ひらがなとカタカナ・ﾊﾝｶｸｶﾞﾅ ＦＵＬＬ１２３",
    "안녕하세요, 세계! 한국어 문장입니다. \u1112\u1161\u11ab\u1100\u1173\u11af",
    "Привет, мир! Съешь ещё этих мягких французских булок. Ελληνικά γράμματα.",
    "مرحبا بالعالم، كَيْفَ حَالُكَ؟ שָׁלוֹם עוֹלָם",
    "नमस्ते दुनिया। यह एक वाक्य है। สวัสดีชาวโลก น้ำ தமிழ் মধ্যে",
    "Tiếng Việt có dấu; cafe\u0301 a\u0323\u0307 a\u0307\u0323 \u0301alone \u212b",
    "🦙🚀 👩‍👩‍👧‍👦 🇫🇷 ❤️ 😀😀!!! ...… —–- «quotes» “so” €5 ±∞ ©",
    "<|end|>Hi<|end|> there <|end|>\n<|end <|end|><|end|> <note> x <note>y  <wide>  z tag tags tag. COVID covid",
    "a" * 99 + " " + "b" * 101 + " " * 40 + "." * 70 + "\n" * 9,
]


def mixed_texts(count: int, seed: int) -> list[str]:
    """Short slices of the samples joined at random, which puts every kind of character next to every other."""
    chooser = random.Random(seed)

    def slice_of_sample() -> str:
        sample = chooser.choice(SAMPLES[1:])
        begin = chooser.randrange(len(sample))
        return sample[begin : begin + chooser.randint(1, 12)]

    return ["".join(slice_of_sample() for _ in range(chooser.randint(1, 12))) for _ in range(count)]


TEXTS = SAMPLES + mixed_texts(400, seed=1)

LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN35 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
GPT_OSS = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
MISTRAL = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
KIMI = (
    r"[\p{Han}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
DEEPSEEK3 = [
    r"\p{N}{1,3}",
    "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
    (
        "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
        "| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+"
    ),
]


def isolating(*patterns: str) -> pre.PreTokenizer:
    splits = [pre.Split(Regex(pattern), "isolated") for pattern in patterns]
    return pre.Sequence([*splits, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


# By llama.cpp's name: the pre-tokenizer, the normalizer, and whether merges are ignored for whole words.
BYTE_FAMILIES = {
    "llama-bpe": (isolating(LLAMA3), None, True),
    "qwen2": (isolating(QWEN2), normalizers.NFC(), False),
    "qwen35": (isolating(QWEN35), normalizers.NFC(), False),
    "gpt-4o": (isolating(GPT_OSS), None, True),
    "tekken": (isolating(MISTRAL), None, True),
    "deepseek-v3": (isolating(*DEEPSEEK3), None, False),
    "kimi-k2": (isolating(KIMI), None, True),
    "tiny_aya": (isolating(r"\d{1,3}(?=(?:\d{3})*\b)", GPT_OSS), None, False),
    "bloom": (isolating(r" ?[^(\s|[.,!?…。，、।۔،])]+"), None, False),
    "falcon": (
        pre.Sequence(
            [
                pre.Punctuation("contiguous"),
                pre.ByteLevel(add_prefix_space=False),
                pre.Digits(),
                pre.Split(Regex("[0-9][0-9][0-9]"), "isolated"),
            ]
        ),
        None,
        False,
    ),
}

# The normalizer and the pre-tokenizer.
SENTENCE_PIECE_FAMILIES = {
    "gemma": (normalizers.Replace(" ", "▁"), pre.Split(" ", "merged_with_previous")),
    "llama-2": (
        normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]),
        None,
    ),
    "mistral": (None, pre.Metaspace(prepend_scheme="first", split=False)),
}


def trained(model: models.Model, pre_tokenizer: pre.PreTokenizer, alphabet: list[str]) -> dict:
    """Trained on uncut text, so that merges cross every boundary and a misplaced cut changes the tokens."""
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.BpeTrainer(
        vocab_size=4000,
        initial_alphabet=alphabet,
        max_token_length=12,
        show_progress=False,
    )
    tokenizer.train_from_iterator([text.replace("<|end|>", "") for text in TEXTS], trainer)
    return json.loads(tokenizer.to_str())["model"]


def finished(model: models.Model, normalizer, pre_tokenizer) -> Tokenizer:
    tokenizer = Tokenizer(model)
    if normalizer:
        tokenizer.normalizer = normalizer
    if pre_tokenizer:
        tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.add_special_tokens(["<|start|>", "<|end|>"])
    tokenizer.add_tokens([AddedToken("<note>", normalized=False)])
    start = ("<|start|>", tokenizer.token_to_id("<|start|>"))
    tokenizer.post_processor = processors.TemplateProcessing("<|start|> $A", "<|start|> $A <|start|>:1 $B:1", [start])
    return tokenizer


def byte_tokenizer(pre_tokenizer, normalizer=None, ignore_merges: bool = False) -> Tokenizer:
    model = trained(
        models.BPE(),
        pre.ByteLevel(add_prefix_space=False, use_regex=False),
        pre.ByteLevel.alphabet(),
    )
    merges = [tuple(merge) for merge in model["merges"]]
    # Without its last merges, a vocabulary has whole words that only ignore_merges reaches.
    return finished(
        models.BPE(model["vocab"], merges[:-500], ignore_merges=ignore_merges),
        normalizer,
        pre_tokenizer,
    )


def sentence_piece_tokenizer(normalizer, pre_tokenizer, byte_fallback: bool = True) -> Tokenizer:
    model = trained(models.BPE(), pre.Metaspace(split=False), [])
    left_out = set("🦙語שন\x00")
    pieces = [piece for piece in model["vocab"] if not left_out & set(piece)]
    merges = [tuple(merge) for merge in model["merges"] if not left_out & set("".join(merge))]
    spellings = ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    vocabulary = {spelling: index for index, spelling in enumerate(spellings)}
    bpe = models.BPE(
        vocabulary,
        merges,
        unk_token="<unk>",
        fuse_unk=True,
        byte_fallback=byte_fallback,
    )
    return finished(bpe, normalizer, pre_tokenizer)


def save(tokenizer: Tokenizer, folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
