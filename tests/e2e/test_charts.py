"""The objects that the change of a Helm release creates, changes and deletes, as a reviewer sees them."""

import json
import re
import shutil
from base64 import b64encode
from zipfile import ZipFile

import pytest

from tests.lab import install
from tests.lab.actors import deployment, load_balancer, manifest, write_release
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.observe import report
from tests.lab.reasons import DECLINED
from tests.lab.wrappers import calls, wrap_engine

pytestmark = all_engines_if_exhaustive

PASSWORD = "pw-8c41d0e7"
LOST = "PersistentVolumeClaim default/uploads (50Gi)"


def claim(name, **metadata):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "50Gi"}}}
    return manifest("PersistentVolumeClaim", name, metadata=metadata, spec=spec)


def web(image):
    found = deployment("web")
    found["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return found


def chart(project, version, *objects, more=""):
    shutil.rmtree(project.dir / "shop", ignore_errors=True)
    write_release(project, "shop", *objects, more=f'version = "{version}"\n{more}')
    project.edit("shop/Chart.yaml", "0.1.0", version)


def reviewed(project, *args):
    """All that a plan shows, and the actions of the release's objects in the JSON report."""
    shown = project.tfstage("plan", "-no-color", "-out=saved", "--report=run.md", "--report=run.json", *args)
    items = (item for stage in report(project)["roots"][0]["preview"] for item in stage["items"])
    objects = next(item["objects"] for item in items if item["address"].endswith("helm_release.shop"))
    actions = objects and {f"{one['kind']}/{one['name']}": one["action"] for one in objects}
    return shown + project.read("run.md") + project.read("run.json"), actions


def test_a_renamed_claim_is_a_loss_for_the_reader_and_the_policy_at_the_cost_of_one_plan(project):
    kept = claim("archive", annotations={"helm.sh/resource-policy": "keep"})
    chart(project, "1.0.0", claim("uploads"), kept, web("shop:1.0"), manifest("ConfigMap", "same"))
    project.deploy("stand_in", "helm")
    chart(project, "2.0.0", claim("media"), web("shop:2.0"), manifest("ConfigMap", "same"))
    project.write("stages.yaml", "policy: {command: [tee, judged.json]}")
    state = project.read("terraform.tfstate")
    wrap_engine(project)

    shown, actions = reviewed(project)

    claims = {"PersistentVolumeClaim/uploads": "delete", "PersistentVolumeClaim/media": "create"}
    assert actions == claims | {"Deployment/web": "update"}
    assert shown.index(f"This run loses:\n  {LOST}") < shown.index("will be updated")
    assert shown.count('containers.main.image = "shop:1.0" -> "shop:2.0"') == 2
    assert f"| **destroy** | `{LOST}` |" in shown
    (entry,) = (
        one for one in json.loads(project.read("judged.json"))["resource_changes"] if "objects" in one
    )
    assert [one["before"]["metadata"]["name"] for one in entry["objects"] if one["action"] == "delete"] == [
        "uploads"
    ]
    assert len(calls(project, "plan")) == 2 and project.read("terraform.tfstate") == state

    asked = project.tfstage("apply", "-no-color", stdin="no\n", fails=DECLINED)
    assert f"This run loses {LOST}, with the change of helm_release.shop.\n\nDo you want" in asked
    project.write("stages.yaml", "review: {charts: false}")
    assert reviewed(project)[1] is None and len(calls(project, "plan")) == 5
    project.terraform("apply", "saved")


def test_no_secret_is_shown_wherever_the_chart_puts_it_behind_a_changing_cluster(project):
    def version(number):
        forms = {
            "plain": "",
            "encoded": " | b64enc",
            "joined": " | printf `u:%s` | b64enc",
            "loud": " | upper",
        }
        places = {key: f"{{{{ .Values.password{form} }}}}" for key, form in forms.items()}
        more = f'set_sensitive = [{{ name = "password", value = "{PASSWORD}{number}" }}]'
        login = manifest("Secret", "login", stringData={"token": f"own-secret-{number}"})
        hook = {"annotations": {"helm.sh/hook": "pre-install"}}
        early = manifest("Secret", "early", metadata=hook, stringData={"token": f"hook-secret-{number}"})
        places["repeated"] = early["stringData"]["token"]
        named = manifest("ConfigMap", "{{ .Values.password }}", data=places)
        chart(
            project,
            f"{number}.0.0",
            web(f"shop:{number}.0"),
            login,
            early,
            named,
            manifest("ConfigMap", "password", data=places),
            more=more,
        )

    version(1)
    project.use("stand_in")
    project.edit("stand_in.tf", "{ region = var.region,", "{ size = 1, region = var.region,")
    project.deploy("helm")
    version(2)
    project.edit("stand_in.tf", "size = 1", "size = 2")

    shown, actions = reviewed(project)
    shown += project.tfstage("show", "saved")

    assert actions["ConfigMap/password"] == actions["Secret/login"] == "update"
    assert "This run has 2 stages" in shown and shown.count('"shop:1.0" -> "shop:2.0"') == 3
    for secret in (
        PASSWORD,
        "own-secret",
        "hook-secret",
        *(b64encode(f"{u}{PASSWORD}".encode()).decode()[:12] for u in ("", "u:")),
    ):
        assert secret.lower() not in shown.lower()
    project.tfstage("apply", "saved")


@pytest.mark.parametrize("provider", [3, 2])
def test_what_a_chart_has_looked_up_in_another_secret_is_shown_at_no_place(project, provider):
    found = "{{ dig `data` `url` `` (lookup `v1` `Secret` `default` `database`) | b64dec | default `none` }}"
    secret = manifest("Secret", "database", stringData={"url": PASSWORD})

    def version(number):
        """Each version is an archive of its own, as in a repository."""
        data = {
            "url": f"{found}{number}",
            f"{found}{number}": "on",
            "level": f"{{{{ .Values.level }}}}{number}",
        }
        more = 'values = ["level: $${a}%%{b}"]'
        chart(
            project,
            f"{number}.0.0",
            manifest("ConfigMap", "copy", data=data),
            web(f"{found}:{number}"),
            more=more,
        )
        shutil.make_archive(project.dir / f"shop-{number}", "gztar", project.dir, "shop")
        project.edit("shop.tf", '}/shop"', f'}}/shop-{number}.tar.gz"')

    project.use("helm")
    if provider == 2:
        project.env["TF_CLI_CONFIG_FILE"] = str(install.cli_config(["helm-2"]))
        project.edit("helm.tf", "kubernetes = {", "kubernetes {")
    project.use("stand_in")
    project.edit("stand_in.tf", "{ region = var.region,", "{ size = 1, region = var.region,")
    project.deploy()
    project.cluster().request("/api/v1/namespaces/default/secrets", "POST", secret)
    version(1)
    project.init()
    project.apply()
    copy = project.cluster().request("/api/v1/namespaces/default/configmaps/copy")[1]
    assert copy["data"]["url"] == f"{PASSWORD}1"
    version(2)
    project.edit("stand_in.tf", "size = 1", "size = 2")

    shown = reviewed(project)[0]
    with ZipFile(project.dir / "saved") as saved:
        assert PASSWORD.encode() not in saved.read("manifest.json")

    assert "~ data.url = (not shown) -> " in shown and "- data.(not shown)" in shown and PASSWORD not in shown
    assert '~ data.level = "${a}%{b}1" -> "${a}%{b}2"' in shown

    project.write("policy.sh", f"! grep -o '{PASSWORD}[12]'")
    project.write("stages.yaml", "policy: {command: [sh, policy.sh]}")
    state = project.read("terraform.tfstate")
    for command in (["plan"], ["apply", "saved"]):
        refusal = project.tfstage(*command, fails="The policy does not pass")
        assert "(sensitive value)" in refusal.partition("exited with code 1")[2] and PASSWORD not in refusal
    assert project.read("terraform.tfstate") == state


@pytest.mark.parametrize("provider", [3, 2])
def test_the_engines_own_diff_does_not_repeat_a_secret_under_metadata(project, engine, provider):
    def version(number):
        values = f'values = [sensitive("key: {PASSWORD}"), "level: a{number}"]'
        chart(project, f"{number}.0.0", web(f"{{{{ .Values.key }}}}:{number}"), more=values)
        project.write("shop/templates/NOTES.txt", "Log in with\n\n}\nEOT\n  {{ .Values.key | upper }}\n")

    project.use("stand_in", "helm")
    if provider == 2:
        project.env["TF_CLI_CONFIG_FILE"] = str(install.cli_config(["helm-2"]))
        project.edit("helm.tf", "kubernetes = {", "experiments { manifest = true }\nkubernetes {")
    version(1)
    project.deploy()
    version(2)
    for args in ((), ("-replace=helm_release.shop",), ("-destroy", "-target=helm_release.shop")):
        shown, _ = reviewed(project, *args)
        assert PASSWORD not in shown.lower() and '"level: a1"' in shown and re.search(r"revision += 1", shown)
    if engine != "oldest":
        project.write("shop.tf", "removed {\nfrom = helm_release.shop\nlifecycle { destroy = false }\n}")
        assert PASSWORD not in project.tfstage("plan").lower()


def test_a_chart_that_needs_its_secret_has_no_diff_and_holds_up_no_other_release(project):
    def version(number):
        copy = manifest(
            "ConfigMap", "copy", data={"text": f"{{{{ required `no key` .Values.key }}}}{number}"}
        )
        chart(project, f"{number}.0.0", copy, more=f'values = [sensitive("key: {PASSWORD}")]')
        shutil.rmtree(project.dir / "inner/shop", ignore_errors=True)
        for moved in ("shop", "shop.tf"):
            (project.dir / moved).rename(project.dir / "inner" / moved)
        write_release(
            project, "data", claim(f"c{number}"), more=f"timeout = {number}00\ndepends_on = [module.inner]"
        )

    project.use("stand_in", "helm")
    project.use("helm", into="inner")
    project.write("inner/access.tf", 'variable "access" {}\nlocals { access = var.access }')
    project.write("main.tf", 'module "inner" {\nsource = "./inner"\naccess = local.access\n}')
    version(1)
    project.deploy()
    version(2)
    shown, actions = reviewed(project)
    assert actions == {"ConfigMap/copy": "update"} and "# no diff, since" in shown and PASSWORD not in shown
    assert "This run loses PersistentVolumeClaim default/c1" in shown and '.storage = "50Gi"' in shown


def deploy_with_a_tag(project, values):
    """A release whose image has the tag in the file `tag`. With two roots, its saved plan is a staged one."""
    project.write("stages.yaml", "roots: {a: {path: .}, b: {path: b}}")
    project.write("b/main.tf", 'resource "terraform_data" "other" {}')
    project.write("tag.tf", 'data "local_file" "tag" { filename = "tag" }')
    project.write("tag", "1")
    chart(project, "1.0.0", web("shop:{{ .Values.tag }}"), more=values)
    project.use("stand_in", "helm")
    project.init()
    project.apply()


def forbid(project, text):
    project.write("policy.sh", f"! grep -q {text}")
    project.write("stages.yaml", "policy: {command: [sh, policy.sh]}\nroots: {a: {path: .}, b: {path: b}}")


def test_a_policy_does_not_judge_todays_image_in_place_of_a_saved_one(project):
    project.write("user.tf", 'variable "user" {\nsensitive = true\ndefault = "grafana"\n}')
    deploy_with_a_tag(
        project, 'for_each = toset(["grafana"])\nvalues = ["tag: ${data.local_file.tag.content}"]'
    )
    project.write("tag", "latest")
    project.tfstage("plan", "-out=saved")
    for tag, text in (("1", "shop:latest"), ("2", "shop:latest"), ("2", "objects_incomplete")):
        project.write("tag", tag)
        forbid(project, text)
        refused = project.tfstage("apply", "saved", fails="The policy does not pass")
        assert "a second plan gives it other values" in refused
    project.edit("stages.yaml", "roots", "review: {charts: false}\nroots")
    project.tfstage("apply", "saved", fails="The policy does not pass")
    forbid(project, "shop:2")
    assert "1 changed" in project.tfstage("apply", "saved")


def test_a_policy_judges_todays_image_where_a_stage_is_planned_anew(project):
    deploy_with_a_tag(project, 'values = [sensitive("tag: ${data.local_file.tag.content}")]')
    forbid(project, "shop:latest")
    project.tfstage("plan", "-out=saved", "--root=a", "-replace=helm_release.shop")
    project.write("tag", "latest")
    assert "Destroying" not in project.tfstage("apply", "saved", fails="The policy does not pass")


@pytest.mark.parametrize(
    "command",
    [
        "printf latest > tag",
        pytest.param("sed -i 's/{{ .Values.tag }}/latest/' shop/templates/*", marks=pytest.mark.exhaustive),
    ],
    ids=["values", "files"],
)
def test_a_policy_judges_the_image_that_an_earlier_stage_has_built(project, command):
    deploy_with_a_tag(project, 'values = ["tag: ${data.local_file.tag.content}"]')
    project.write("tag", "2")
    project.edit("stand_in.tf", "{ region = var.region,", "{ size = 2, region = var.region,")
    build = f'provisioner "local-exec" {{ command = "{command}" }}'
    project.write("build.tf", f'resource "terraform_data" "build" {{\n{build}\n}}')
    forbid(project, "shop:latest")
    refused = project.tfstage("apply", "-auto-approve", fails="The policy does not pass")
    assert '-> "shop:latest"' in refused and "helm_release.shop: Modifying" not in refused


@pytest.mark.exhaustive
def test_a_chart_whose_file_the_same_stage_writes_is_incomplete(project):
    def version(number):
        chart(project, f"{number}.0.0", web("shop:{{ .Values.tag }}"), more="depends_on = [local_file.tag]")
        project.write("shop/values.yaml", "tag: 1")
        project.edit("shop.tf", "path.module", "abspath(path.module)")

    writer = 'filename = "shop/values.yaml"\ncontent = "tag: 1"'
    project.write("tag.tf", f'resource "local_file" "tag" {{\n{writer}\n}}')
    version(1)
    project.deploy("stand_in", "helm")
    version(2)
    project.write("stages.yaml", "policy: {command: [sh, -c, '! grep -q objects_incomplete']}")
    assert "yet to write" not in project.tfstage("plan")
    project.edit("tag.tf", "tag: 1", "tag: latest")
    refused = project.tfstage("plan", fails="The policy does not pass")
    assert "helm_release.shop: the run has yet to write a file of its chart" in refused


def name_the_claim_in_the_first_stage(project, name):
    """Deploy the claim `uploads`. Then prepare a run whose first stage writes the claim's name."""
    project.write("name.tf", 'data "local_file" "name" { filename = "name" }')
    project.write("name", "uploads")
    values = 'values = ["claim: ${data.local_file.name.content}"]'
    chart(project, "1.0.0", claim("{{ .Values.claim }}"), more=values)
    project.deploy("stand_in", "helm")
    chart(project, "2.0.0", claim("{{ .Values.claim }}"), more=values)
    project.edit("stand_in.tf", "{ region = var.region,", "{ size = 2, region = var.region,")
    rename = f'provisioner "local-exec" {{ command = "printf {name} > name" }}'
    project.write("rename.tf", f'resource "terraform_data" "rename" {{\n{rename}\n}}')


def test_a_second_question_has_the_losses_of_the_stages_own_values(project):
    name_the_claim_in_the_first_stage(project, "media")
    shown = project.tfstage("apply", "-no-color", stdin="yes\nno\n", fails=DECLINED)
    first, _, second = shown.partition("Do you want")
    assert LOST not in first
    assert f"This run loses {LOST}, with the change of helm_release.shop.\n\nDo you want" in second


@pytest.mark.exhaustive
def test_a_loss_that_a_stage_no_longer_has_is_not_reported(project):
    name_the_claim_in_the_first_stage(project, "uploads")
    project.write("name", "media")
    shown = project.tfstage("apply", "-no-color", "--report=run.md", stdin="yes\nyes\n")
    assert LOST in shown and LOST not in project.read("run.md")


@pytest.mark.exhaustive
def test_a_loss_stays_in_the_reports_when_a_later_stage_changes_the_release_again(project):
    project.write("tag.tf", 'data "local_file" "tag" { filename = "tag" }')
    project.write("tag", "1")
    values = 'values = ["tag: ${data.local_file.tag.content}"]'
    chart(project, "1.0.0", claim("uploads"), web("shop:{{ .Values.tag }}"), more=values)
    project.deploy("stand_in", "helm", "app")
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    names = {"kind": "Thing", "plural": "things"}
    spec = {"group": "example.org", "scope": "Cluster", "names": names, "versions": [version]}
    crd = manifest("CustomResourceDefinition", "things.example.org", spec=spec)
    crd["apiVersion"] = "apiextensions.k8s.io/v1"
    chart(project, "2.0.0", claim("media"), crd, web("shop:{{ .Values.tag }}"), more=values)
    thing = 'manifest = { apiVersion = "example.org/v1", kind = "Thing", metadata = { name = "a" } }'
    after = "depends_on = [helm_release.shop, terraform_data.build]"
    project.write("thing.tf", f'resource "kubernetes_manifest" "thing" {{\n{thing}\n{after}\n}}')
    build = 'provisioner "local-exec" { command = "printf 2 > tag" }'
    project.write("build.tf", f'resource "terraform_data" "build" {{\n{build}\n}}')

    shown = project.tfstage("apply", "-no-color", "--report=run.md", "--report=run.json", stdin="yes\nyes\n")

    assert '"shop:1" -> "shop:2"' in shown and f"| **destroy** | `{LOST}` |" in project.read("run.md")
    items = [item for stage in report(project)["roots"][0]["preview"] for item in stage["items"]]
    assert {one["name"] for item in items for one in item["objects"] or () if one["destructive"]} == {
        "uploads"
    }


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_the_root", [False, True])
def test_a_release_is_rendered_once_if_its_stage_has_the_previews_values(project, is_the_root):
    def version(number):
        chart(project, f"{number}.0.0", web(f"shop:{number}"))
        if is_the_root:
            shutil.copytree(project.dir / "shop", project.dir, dirs_exist_ok=True)
            project.write(".helmignore", ".terraform/\nterraform.tfstate*\nshop/\n")
            project.edit("shop.tf", '}/shop"', '}"')

    version(1)
    project.deploy("stand_in", "helm")
    wrap_engine(project)
    counts = []
    for number, settings in enumerate(("review: {charts: false}", "policy: {command: [cat]}"), 2):
        version(number)
        project.edit("stand_in.tf", " region = var.region,", f" size{number} = 1, region = var.region,")
        project.write("stages.yaml", settings)
        assert "This run has 2 stages" in project.tfstage("apply", "-no-color", stdin="yes\n")
        counts.append(len(calls(project, "plan")) - sum(counts))
    without, with_policy = counts
    assert with_policy == without + 1


@pytest.mark.exhaustive
def test_a_policy_judges_a_chart_that_is_edited_after_the_preview(project):
    chart(project, "1.0.0", web("shop:1"))
    project.deploy("stand_in", "helm")
    chart(project, "2.0.0", web("shop:2"))
    project.write("policy.sh", "sed -i s/shop:2/shop:latest/ shop/templates/*; ! grep -q shop:latest")
    project.write("stages.yaml", "policy: {command: [sh, policy.sh]}")
    refused = project.tfstage("apply", "-no-color", stdin="yes\n", fails="The policy does not pass")
    assert '-> "shop:latest"' in refused and "helm_release.shop: Modifying" not in refused


@pytest.mark.exhaustive
def test_a_policy_judges_a_release_that_only_a_second_plan_changes(project):
    write_release(project, "old", manifest("ConfigMap", "old"))
    deploy_with_a_tag(project, 'values = ["tag: ${data.local_file.tag.content}"]')
    project.remove("old.tf")  # After the prompt, a deletion is planned again.
    project.write("policy.sh", "printf latest > tag; ! grep -q shop:latest")
    project.write("stages.yaml", "policy: {command: [sh, policy.sh]}")
    refused = project.tfstage("apply", "-no-color", stdin="yes\nyes\n", fails="The policy does not pass")
    assert '-> "shop:latest"' in refused and "helm_release.shop: Modifying" not in refused


@pytest.mark.exhaustive
def test_a_policy_does_not_judge_todays_repository_in_place_of_a_saved_one(project):
    deploy_with_a_tag(project, "")
    for name in ("1", "2", "latest"):
        shutil.copytree(project.dir / "shop", project.dir / f"charts-{name}/shop")
        for template in (project.dir / f"charts-{name}/shop/templates").iterdir():
            template.write_text(template.read_text().replace("{{ .Values.tag }}", name))
    shutil.rmtree(project.dir / "shop")
    project.edit(
        "shop.tf", '"${path.module}/shop"', '"shop"\nrepository = "./charts-${data.local_file.tag.content}"'
    )
    project.write("tag", "latest")
    project.tfstage("plan", "-out=saved")
    project.write("tag", "2")
    forbid(project, "shop:latest")
    assert "a second plan gives it other values" in project.tfstage("apply", "saved", fails="does not pass")


@pytest.mark.exhaustive
def test_a_saved_plan_tells_which_objects_are_incomplete(project):
    deploy_with_a_tag(project, 'values = ["tag: ${data.local_file.tag.content}"]')
    project.write("later.tf", 'resource "terraform_data" "tag" { input = "2" }')
    project.edit("shop.tf", "data.local_file.tag.content", "terraform_data.tag.output")
    assert "known only after apply" in project.tfstage("plan", "-out=saved")
    assert '"objects_incomplete":true' in project.tfstage("show", "-json", "saved")
    forbid(project, "objects_incomplete")
    project.edit("stages.yaml", "roots", "review: {charts: false}\nroots")
    project.tfstage("apply", "saved", fails="The policy does not pass")


@pytest.mark.exhaustive
def test_a_policy_does_not_judge_todays_image_in_place_of_that_of_a_first_stage(project):
    project.write(
        "kubernetes.tf",
        'provider "kubernetes" {\nhost = local.access.host\ntoken = local.access.token\n'
        "cluster_ca_certificate = base64decode(local.access.cluster_ca_certificate)\n}",
    )
    deploy_with_a_tag(project, 'values = [sensitive("tag: ${data.local_file.tag.content}")]')
    project.use("operator")  # Its manifest needs a second stage, after the release `shop`.
    project.remove("helm.tf")
    after_shop = '"default"\ndepends_on = [helm_release.shop]'
    project.edit("operator.tf", "kubernetes_namespace_v1.app.metadata[0].name", after_shop)
    project.edit("operator.tf", 'namespace = "app"', 'namespace = "default"')
    project.init()
    project.write("tag", "latest")
    assert "Stage 2" in project.tfstage("plan", "-out=saved")
    project.write("tag", "2")
    forbid(project, "objects_incomplete")
    refused = project.tfstage("apply", "saved", fails="The policy does not pass")
    assert "helm_release.shop: a second plan gives it other values" in refused


@pytest.mark.exhaustive
def test_an_error_of_the_engine_does_not_quote_a_releases_objects(project):
    project.use("stand_in", "helm")
    project.edit("helm.tf", "kubernetes = {", "experiments = { manifest = true }\nkubernetes = {")
    copy = manifest("ConfigMap", "copy", data={"text": "{{ .Values.key }}"})
    chart(project, "1.0.0", copy, more=f'values = [sensitive("key: {PASSWORD}")]')
    project.init()
    shown = project.tfstage("apply", "-auto-approve", "--report=run.md", fails="inconsistent result")
    assert PASSWORD not in shown + project.read("run.md") and "was (sensitive value)" in shown


def test_a_policy_judges_the_values_of_a_release_that_reuses_its_old_ones(project):
    copy = manifest("ConfigMap", "copy", data={"text": "{{ required `no key` .Values.key }}"})
    more = f'set_sensitive = [{{ name = "key", value = "{PASSWORD}" }}]'
    chart(project, "1.0.0", copy, web("shop:1.0"), more=more)
    project.deploy("stand_in", "helm")
    chart(project, "2.0.0", copy, web("shop:latest"), more="reuse_values = true")
    project.write("stages.yaml", "policy: {command: [sh, -c, '! grep -q shop:latest']}")
    assert PASSWORD not in project.tfstage("plan", fails="The policy does not pass")


@pytest.mark.exhaustive
def test_a_replacement_an_uninstall_and_a_chart_that_cannot_be_rendered(project):
    chart(project, "1.0.0", claim("uploads"), load_balancer("front"))
    project.deploy("stand_in", "helm")
    assert set(reviewed(project, "-replace=helm_release.shop")[1].values()) == {"replace"}
    shown, actions = reviewed(project, "-destroy", "-target=helm_release.shop")
    assert set(actions.values()) == {"delete"} and "the load balancer of Service default/front" in shown

    chart(project, "2.0.0", manifest("ConfigMap", "{{ fail `no` }}"))
    shown, actions = reviewed(project)
    assert actions is None and "helm_release.shop: its dry run has failed" in shown


@pytest.mark.exhaustive
def test_provider_2_with_its_block_and_an_alias_in_a_child_module(project):
    project.env["TF_CLI_CONFIG_FILE"] = str(install.cli_config(["helm-2"]))

    def version(number, name):
        more = f'provider = helm.own\nset_sensitive {{\nname = "password"\nvalue = "{PASSWORD}{number}"\n}}'
        chart(
            project,
            f"{number}.0.0",
            claim(name),
            manifest("ConfigMap", "a", data={"b": "{{ .Values.password }}"}),
            more=more,
        )
        shutil.rmtree(project.dir / "inner/shop", ignore_errors=True)
        for moved in ("shop", "shop.tf"):
            (project.dir / moved).rename(project.dir / "inner" / moved)

    project.use("stand_in")
    project.use("helm", into="inner")
    project.edit("inner/helm.tf", "kubernetes = {", 'alias = "own"\nkubernetes {')
    project.write("inner/access.tf", 'variable "access" {}\nlocals { access = var.access }')
    project.write("main.tf", 'module "inner" {\nsource = "./inner"\naccess = local.access\n}')
    version(1, "uploads")
    project.init()
    project.apply()
    version(2, "media")
    shown, actions = reviewed(project)
    assert (actions["PersistentVolumeClaim/uploads"], actions["ConfigMap/a"]) == ("delete", "update")
    assert PASSWORD not in shown


def test_the_json_report_has_the_drift_of_a_plan_and_of_a_refresh(project):
    project.write("main.tf", 'resource "local_file" "note" {\nfilename = "note"\ncontent = "a"\n}')
    project.deploy()
    project.remove("note")
    for mode in ((), ("-refresh-only",)):
        project.tfstage("plan", "--report=run.json", *mode)
        assert report(project)["roots"][0]["drift"] == [{"address": "local_file.note", "action": "delete"}]


def test_a_value_that_is_not_known_yet_gives_a_warning_and_no_wrong_list(project):
    values = "values = [yamlencode({ claim = terraform_data.name.id })]"
    chart(project, "1.0.0", claim("c{{ .Values.claim }}"), more=values)
    project.write("name.tf", 'resource "terraform_data" "name" {}')
    project.deploy("stand_in", "helm")
    shown, actions = reviewed(project, "-replace=terraform_data.name")
    assert actions is None and "helm_release.shop: some of its values are known only after apply" in shown
