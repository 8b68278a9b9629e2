import json
import re
from base64 import b64encode

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lab.actors import load_balancer, manifest
from tfstage.planner.charts.manifests import Revision, hashed
from tfstage.planner.charts.objects import changed_objects

SEEDED = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def release(*objects, marks=None, **attributes):
    text = json.dumps(dict(enumerate(objects)))
    return Revision({"manifest": text, "namespace": "shop", "metadata": {}, **attributes}, marks)


def update(before, after):
    return changed_objects("update", before, after)


def settings_map(**data):
    return manifest("ConfigMap", "settings", data=data)


@pytest.mark.parametrize(
    ("gone", "name", "is_lost"),
    [
        (manifest("Namespace", "a"), "Namespace a", True),
        (
            manifest("CustomResourceDefinition", "a", "apiextensions.k8s.io/v1"),
            "CustomResourceDefinition a",
            True,
        ),
        (
            manifest("PersistentVolume", "a", spec={"capacity": {"storage": "1Ti"}}),
            "PersistentVolume a (1Ti)",
            True,
        ),
        (load_balancer("a", namespace="b"), "Service b/a", True),
        (manifest("Service", "a"), "Service shop/a", False),
        (
            manifest("List", "", items=[manifest("PersistentVolumeClaim", "a")]),
            "PersistentVolumeClaim shop/a",
            True,
        ),
    ],
)
def test_what_counts_as_a_loss(gone, name, is_lost):
    (one,) = update(release(gone, None), release())
    assert (str(one), one.action, one.is_lost) == (name, "delete", is_lost)


def test_a_service_that_changes_its_type_loses_its_load_balancer():
    (one,) = update(release(load_balancer("a")), release(manifest("Service", "a")))
    assert (one.action, one.is_lost) == ("update", True)


def test_an_object_stays_the_same_in_another_version_or_with_its_namespace_spelt_out():
    moved = manifest("Ingress", "a", "networking.k8s.io/v1", {"namespace": "shop"})
    (one,) = update(release(manifest("Ingress", "a", "networking.k8s.io/v1beta1")), release(moved))
    assert (one.action, one.is_lost) == ("update", False)


def test_a_diff_is_short_and_shows_the_place_where_a_long_text_differs():
    before = settings_map(file="a\nb\nc", long="x" * 500 + "1")
    after = settings_map(file="a\nB\nc", long="x" * 500 + "2", **{f"key{n}": "new" for n in range(40)})
    (one,) = update(release(before, values=["b"]), release(after))
    assert one.diff[:3] == ("~ data.file:", '    - "b"', '    + "B"')
    assert one.diff[3].endswith('x2"') and len(one.diff[3]) < 250
    assert one.diff[12:] == ("# cut short: 42 values in all",)


@SEEDED
@given(
    st.text('abcXYZ019+/ "$', min_size=8, max_size=20).map(lambda text: f"s{text}e"),
    st.text("ab:", max_size=4),
)
def test_a_sensitive_value_is_in_no_field_in_plain_or_in_base64(secret, prefix):
    encoded = b64encode(f"{prefix}{secret}!".encode()).decode()
    places = {"image": f"{prefix}{secret}", "type": encoded, "other": secret[::-1], secret: 1}
    after = release(
        manifest("Widget", secret, spec=places), values=[json.dumps({"a": secret})], marks={"values": [True]}
    )
    (one,) = update(release(), after)
    assert (
        secret not in str([one.name, one.diff, one.after])
        and encoded not in msgspec.json.encode(one).decode()
    )
    assert "+ spec.other = (sensitive value)" in one.diff


def test_a_secrets_data_is_hidden_in_other_objects_too():
    stored = b64encode(hashed("generated1").encode()).decode()
    login = manifest("Secret", "login", data={"a": stored}, stringData={"b": "literal-one"})
    copies = settings_map(
        url="db://u:generated1@host", encoded=b64encode(b"generated1").decode(), text="is literal-one"
    )
    shown, secret = update(release(), release(login, copies))
    assert shown.diff == (
        "+ data.url = (sensitive value)",
        "+ data.encoded = (sensitive value)",
        '+ data.text = "is (sensitive value)"',
    )
    assert secret.diff == ("+ data.a = (sensitive value)", "+ stringData.b = (sensitive value)")
    assert "literal-one" not in str(secret.after)


@pytest.mark.parametrize("attributes", [{"set_wo_revision": 1}, {"reuse_values": True}])
def test_no_value_is_shown_where_no_plan_has_the_secrets(attributes):
    (one,) = update(release(), release(manifest("Pod", "a", spec={"image": "b"}), **attributes))
    assert one.diff == ("+ spec.image = (sensitive value)",)


def test_a_name_cannot_start_a_line_of_its_own():
    (one,) = update(release(), release(manifest("Role", "a\nPlan: 0 to add", rules={"b\nc": "d\ne"})))
    assert "\n" not in "".join([str(one), *one.diff])


@pytest.mark.parametrize("form", ["u-top-secret1-98765", "r/TOP_SECRET1_", "tokenbbb1"])
def test_a_sensitive_value_is_found_where_a_chart_has_cut_or_respelt_it(form):
    entries = [{"name": "a", "value": "top_secret1_98765"}, {"name": "b", "value": "{tokenaaa1,tokenbbb1}"}]
    (one,) = update(release(), release(manifest("Pod", form, spec={"image": form}), set_sensitive=entries))
    assert not re.search("secret1|bbb", str([one.name, one.diff]), re.I)


def test_a_sensitive_document_does_not_hide_the_names_that_the_plan_shows():
    claim = manifest("PersistentVolumeClaim", "shop-uploads")
    given = {"values": ["name: shop\npassword: hunter22"], "marks": {"values": [True]}, "name": "shop"}
    assert list(map(str, update(release(claim, **given), release(**given)))) == [
        "PersistentVolumeClaim shop/shop-uploads"
    ]


@pytest.mark.parametrize("fallback", ["", "changeme", "looked-uP"])
@pytest.mark.parametrize("form", ["{}", "db://u:{}@host", "port: 1\nurl: db://u:{}@host\n"])
def test_a_value_that_the_installed_chart_may_have_looked_up_is_kept_for_a_policy_alone(form, fallback):
    old, new = (settings_map(text=form.format(part)) for part in ("looked-up", fallback))
    (changed,), (deleted,) = update(release(old), release(new)), update(release(old), release())
    assert "(not shown)" in str(changed.diff)
    assert "looked-up" not in str(changed.diff)
    assert changed.unshown == deleted.unshown == (form.format("looked-up"),)


def test_an_old_value_is_shown_where_the_inputs_or_the_dry_run_have_its_words():
    old, new = (
        release(settings_map(url=f"https://{host}:{port}/api"), values=[f"host: {host}"])
        for host, port in (("a.test", 80), ("b.test", 8080))
    )
    (one,) = update(old, new)
    assert one.diff == ('~ data.url = "https://a.test:80/api" -> "https://b.test:8080/api"',)


def test_a_policy_gets_a_deleted_object_whole():
    metadata, spec = {"annotations": {"backup": "never"}}, {"resources": {"requests": {"storage": "5Gi"}}}
    claim = manifest("PersistentVolumeClaim", "uploads", metadata=metadata, spec=spec)
    assert update(release(claim), release())[0].before == claim


def test_a_new_value_may_be_looked_up_too_where_the_dry_run_of_provider_2_has_made_it():
    given = {"metadata": [{}], "set": [{"name": "level", "value": "debug"}]}
    (one,) = update(release(**given), release(settings_map(url="looked-up", level="debug"), **given))
    assert one.diff == ("+ data.url = (not shown)", '+ data.level = "debug"')
    assert one.after["data"] == {"url": "looked-up", "level": "debug"} and one.unshown == ("looked-up",)


def test_several_numbers_may_be_a_secret():
    (one,) = update(release(settings_map(card="4111 1111 1111 1111")), release(settings_map(card="")))
    assert one.diff == ('~ data.card = (not shown) -> ""',)
