"""Retrieved documents: titles, other fields, ids, and the frameworks' own forms."""

import copy
from types import SimpleNamespace

import pytest
from langchain_core import documents
from llama_index.core import schema

from apportion import ConfigError
from text_inputs import shown_as, split, without

TEXT = "It closed.\n\nBirds came."
METADATA = {"source": "mill.txt", "page": 3}
LANGCHAIN = {"id": "d1", "metadata": METADATA, "page_content": TEXT, "type": "Document"}
NODE = {"id_": "d1", "metadata": METADATA, "excluded_llm_metadata_keys": ["page"], "text": TEXT}
NODE |= {"embedding": None, "mimetype": "text/plain", "class_name": "TextNode"}


def asked(*retrieved):
    return {"question": "When?", "documents": list(retrieved)}


def check_form(document, above):
    before = copy.deepcopy(document)
    partition = split("auto", asked(document, "Other."))
    assert partition.ids == ("d1", None)
    assert without(partition, 1) == f"{above}{TEXT}\n\nQuestion: When?"
    assert without(partition, 1, form="documents")["documents"][0] is document
    assert without(partition, 0, form="documents") == asked("Other.")
    by_sentences = split("sentences", asked(document))
    assert by_sentences.ids == ("d1", "d1")
    shortened = without(by_sentences, 0, form="documents")
    assert type(shortened["documents"][0]) is type(document)
    assert "closed" not in repr(shortened)
    assert without(split("auto", shortened)) == f"{above}Birds came.\n\nQuestion: When?"
    assert document == before


@pytest.mark.parametrize(
    ("document", "above"),
    [
        ({"id": "d1", "text": TEXT, "score": 0.4}, ""),
        ({"_id": "d1", "title": "Mill", "text": TEXT, "year": 1958}, "Mill\nyear: 1958\n"),
        (LANGCHAIN, ""),
        (SimpleNamespace(**LANGCHAIN), ""),
        ((LANGCHAIN, 0.4), ""),
        (SimpleNamespace(node=SimpleNamespace(**NODE), score=0.4), "source: mill.txt\n\n"),
        ({"pageContent": TEXT, "metadata": {"id": "d1"}}, ""),
        ({"lc": 1, "type": "constructor", "id": ["Document"], "kwargs": LANGCHAIN}, ""),
        (NODE, "source: mill.txt\n\n"),
        (NODE | {"text_resource": {"text": TEXT}}, "source: mill.txt\n\n"),
        ({"node": NODE, "score": 0.4, "class_name": "NodeWithScore"}, "source: mill.txt\n\n"),
    ],
)
def test_forms_of_a_document(document, above):
    check_form(document, above)


def test_langchains_own_objects():
    document = documents.Document(TEXT, id="d1", metadata=METADATA)
    for form in (document, document.model_dump(), document.to_json()):
        check_form(form, "")


def test_llamaindexs_own_objects():
    fields = {key: NODE[key] for key in ("id_", "metadata", "excluded_llm_metadata_keys", "text")}
    for node in (schema.TextNode(**fields), schema.Document(**fields)):
        above = node.get_content(schema.MetadataMode.LLM).removesuffix(TEXT)
        for form in (node, schema.NodeWithScore(node=node, score=0.4)):
            check_form(form, above)
            check_form(form.to_dict(), above)


@pytest.mark.parametrize("kind", ["sentences", "paragraphs", "lines", "words"])
def test_a_title_stays_while_any_of_its_text_does(kind):
    partition = split(
        kind, asked({"title": "Mill", "text": TEXT}, {"title": "Oak", "text": "Old."})
    )
    *others, last = range(len(partition.players))
    assert not any("Mill" in player for player in partition.players)
    for player in others:
        assert without(partition, *{*others, last} - {player}).startswith("Mill\n")
    assert without(partition, *others) == "Oak\nOld.\n\nQuestion: When?"
    assert shown_as(partition, last) == ["Oak\nOld."]


def test_metadata_is_named_or_shown():
    assert "source, page" in split("auto", asked(LANGCHAIN)).notes[0]
    shown = split("auto", [LANGCHAIN], question="When?", document_fields=["page"])
    assert without(shown).startswith("page: 3\nIt closed.")
    assert without(split("auto", asked(NODE), document_fields=[])).startswith(TEXT)
    with pytest.raises(ConfigError, match="'pgae'"):
        split("auto", asked(LANGCHAIN), document_fields=["pgae"])


@pytest.mark.parametrize(
    "keys",
    [("query", "source_documents"), ("input", "context"), ("user_input", "retrieved_contexts")],
)
def test_other_names_for_the_question_and_the_documents(keys):
    source = dict(zip(keys, ("When?", ["a", "b"]), strict=True))
    assert without(split("auto", source), 0, form="documents") == asked("b")


def test_marks_in_the_question_reach_a_function_of_documents():
    partition = split("spans", {"question": "When {{exactly}} ?", "documents": ["a {{b}}"]})
    assert without(partition, 0, 1, form="documents") == {"question": "When ?", "documents": ["a"]}


def test_a_second_question_or_a_system_prompt_is_refused():
    with pytest.raises(ConfigError, match="another"):
        split("auto", asked("a"), question="Why?")
    with pytest.raises(ConfigError, match="'system'"):
        split("auto", asked("a") | {"system": "Be brief."})
