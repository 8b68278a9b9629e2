import json
import re
from base64 import b64encode

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.lab.actors import load_balancer, manifest
from tfstage.planner.charts.manifests import Revision, hashed, templated_objects
from tfstage.planner.charts.objects import changed_objects
from tfstage.report.formats.plan_json import with_objects

SEEDED = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def release(*objects, marks=None, **attributes):
    text = json.dumps(dict(enumerate(objects)))
    return Revision({"manifest": text, "namespace": "shop", "metadata": {}, **attributes}, marks)


def update(before, after, public=None):
    """Unless `public` says otherwise, the chart renders the same without its secrets."""
    both = [*before.objects.values(), *after.objects.values()]
    return changed_objects("update", before, after, both if public is None else public)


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
    (one,) = update(release(before), release(after))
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
    (one,) = update(
        release(), after, [manifest("Widget", "a", spec=dict.fromkeys(["image", "type", "other"], ""))]
    )
    one = one.to_store(with_values=True)
    assert (
        secret not in str([one.name, one.diff, one.after])
        and encoded not in msgspec.json.encode(one).decode()
    )
    assert "+ spec.other = (not shown)" in one.diff


def test_a_secrets_data_is_hidden_in_other_objects_too():
    stored = b64encode(hashed("generated1").encode()).decode()
    login = manifest("Secret", "login", data={"a": stored}, stringData={"b": "literal-one"})
    copies = settings_map(
        url="db://u:generated1@host", encoded=b64encode(b"generated1").decode(), text="is literal-one"
    )
    templated = manifest("Secret", "login", data={"a": b64encode(b"generated1").decode()})
    shown, secret = update(release(), release(login, copies), [login, templated, copies])
    assert shown.diff == (
        '+ data.url = "db://u:(sensitive value)@host"',
        '+ data.encoded = "(sensitive value)=="',
        '+ data.text = "is (sensitive value)"',
    )
    assert secret.diff == ("+ data.a = (sensitive value)", "+ stringData.b = (sensitive value)")
    assert "literal-one" not in str(secret.for_policy)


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


def test_a_policy_gets_the_real_name_where_a_reader_gets_a_masked_one():
    given = {"values": ["user: postgres"], "marks": {"values": [True]}}
    objects = update(release(manifest("PersistentVolumeClaim", "postgres-data"), **given), release(**given))
    entry = {"address": "helm_release.shop", "change": {"actions": ["update"]}}
    with_objects({"resource_changes": [entry]}, {"helm_release.shop": objects}, ())
    assert (objects[0].name, entry["objects"][0]["name"]) == ("(sensitive value)-data", "postgres-data")


def places(text):
    """An object with a text at each kind of place."""
    container = {
        "name": "main",
        "image": f"shop:{text}",
        "env": [{"name": text, "value": "on"}],
        "args": [text],
    }
    data = {text: "on", "url": f"db://u:{text}@host", "file": f"port: 1\nurl: {text}\n"}
    number = int(text) if text.isdigit() else text
    return manifest("Widget", "a", data=data, spec={"replicas": number, "containers": [container]})


@pytest.mark.parametrize("secret", ["looked-up", "4821", "true", "main", "9.7"])
@pytest.mark.parametrize("side", [0, 1])
def test_only_a_policy_gets_what_the_chart_does_not_render_without_its_secrets(secret, side):
    objects = [places("fallback"), places("fallback")]
    objects[side] = places(secret)
    (one,) = update(*map(release, objects), [places("fallback")])
    stored = msgspec.json.encode(one.to_store(with_values=True)).decode()
    assert secret not in re.sub(r'containers\.main|"name":"main"', "", stored)
    assert 'shop:fallback"' in one.diff[0] and f"{'-+'[side]} data.(not shown)" in one.diff
    assert [one.for_policy["before"], one.for_policy["after"]] == objects


def test_a_public_value_is_stored_beside_one_that_is_not():
    (one,) = update(
        release(),
        release(settings_map(url="looked-up", level="debug")),
        [settings_map(url="", level="debug")],
    )
    assert one.diff == ("+ data.url = (not shown)", '+ data.level = "debug"')
    assert one.after == settings_map(url="(not shown)", level="debug")


@pytest.mark.parametrize("metadata", [{"app_version": "v1.4.2"}, [{"app_version": "v1.4.2"}]])
def test_a_local_charts_old_image_is_shown_where_the_state_has_its_version(metadata):
    old, new = (manifest("Pod", "a", spec={"image": f"shop:{tag}"}) for tag in ("1.4.2", "2.0.0"))
    (one,) = update(release(old, metadata=metadata), release(new), [new])
    assert one.diff == ('~ spec.image = "shop:1.4.2" -> "shop:2.0.0"',)
    assert update(release(old), release(new), [new])[0].diff == (
        '~ spec.image = (not shown) -> "shop:2.0.0"',
    )


def test_an_object_is_only_named_where_its_chart_cannot_be_rendered_without_secrets():
    (one,) = update(release(settings_map(a="old")), release(settings_map(a="new")), [])
    assert (str(one), one.action) == ("ConfigMap shop/settings", "update")
    assert one.diff == ("# no diff, since its chart could not be rendered without secrets",)


def test_the_yaml_of_a_template_is_compared_with_the_json_of_a_release():
    pod = "kind: Pod\nspec: {is: yes, 80: 0644, day: 2020-01-02, none: {}, signs: [=]}"
    text = f"---\n# Source: a\n---\n{pod}\n---\n{{"
    spec = {"is": True, "80": 420, "day": "2020-01-02", "none": {}, "signs": ["="]}
    (one,) = update(release(), release(manifest("Pod", "a", spec=spec)), list(templated_objects(text)))
    assert one.after["spec"] == spec


def test_keys_that_are_not_shown_take_one_line():
    hidden = {f"key{number}": "a" for number in range(20)}
    (one,) = update(release(), release(settings_map(**hidden, z="a")), [settings_map(z="a")])
    assert one.diff == ("+ data.(not shown)", '+ data.z = "a"')


def test_a_policy_gets_an_image_whatever_else_has_its_words():
    pod, login = (
        manifest("Pod", "a", spec={"image": "shop:latest"}),
        manifest("Secret", "a", stringData={"a": "shop"}),
    )
    after = release(pod, login, values=["tag: latest\nkey: image"], marks={"values": [True]})
    shown, secret = update(release(), after, [login])
    assert shown.for_policy["after"] == pod and "latest" not in str([shown.diff, shown.after])
    assert secret.for_policy["after"]["stringData"] == {"a": "(sensitive value)"}


def test_a_word_of_a_secret_is_hidden_but_not_a_digit_that_provider_2_has_marked():
    login = manifest("Secret", "a", stringData={"url": "db://app:Zq7hunter@db"})
    after = release(
        login, settings_map(args="-p Zq7hunter", v="1.2"), set=[{"value": "2"}], marks={"set": True}
    )
    assert update(release(), after)[0].diff == ('+ data.args = "-p (sensitive value)"', '+ data.v = "1.2"')
