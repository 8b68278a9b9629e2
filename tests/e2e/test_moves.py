"""Pending moves, in runs that need -target."""

from tests.lab.folder import FILLED, contents, deploy_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import ids
from tests.lab.plain import moved
from tests.lab.staged import KEYS, NEW_ZONE, RECORD, deploy_two_stages, forget_events, logged


def test_a_moved_module_that_spans_two_stages_keeps_its_objects(project):
    call = 'variable "records" { default = "www" }\n'
    call += 'module "old" {\n  source = "./m"\n  records = var.records\n}\n'
    project.write("m/main.tf", KEYS + logged("database"))
    project.write("main.tf", call)
    project.init()
    project.apply()
    forget_events(project)
    project.write("main.tf", call.replace('"old"', '"new"') + moved("module.old", "module.new"))
    project.init()
    before = set(ids(project).values())
    project.apply("-var=records=www,api")
    assert before <= set(ids(project).values())
    assert project.log("events") == ["create record"]


def test_a_moved_block_with_an_instance_that_goes_keeps_the_others(project):
    deploy_two_stages(project, logged("disk", 'for_each = toset(["a", "b"])'))
    before = ids(project)
    project.write(
        "extra.tf",
        logged("volume", 'for_each = toset(["a"])') + moved("terraform_data.disk", "terraform_data.volume"),
    )
    project.apply("-var=records=www,api")
    assert ids(project)['terraform_data.volume["a"]'] == before['terraform_data.disk["a"]']


def test_a_saved_plan_with_a_move_in_its_first_stage(project):
    deploy_two_stages(project, logged("old"))
    project.write("extra.tf", logged("new") + moved("terraform_data.old", "terraform_data.new"))
    project.tfstage("plan", NEW_ZONE, "-out=saved")
    project.tfstage("apply", "saved")
    project.converged(NEW_ZONE)


def test_a_moved_module_with_a_data_source(project):
    project.write("m/main.tf", 'data "null_data_source" "lookup" {}\n' + logged("network"))
    call = 'module "old" { source = "./m" }\n'
    deploy_two_stages(project, call)
    project.write(
        "extra.tf", call.replace("old", "new") + "moved {\n from = module.old\n to = module.new\n}\n"
    )
    project.init()
    project.apply("-var=records=www,api")
    assert project.log("events") == ["create record"]


def test_a_count_that_is_dropped_in_a_later_stage(project):
    deploy_two_stages(project, logged("late", f"depends_on = [{RECORD}]", "count = 2"))
    before = ids(project)
    project.edit("extra.tf", "count = 2", "")
    project.apply(NEW_ZONE)
    assert ids(project)["terraform_data.late"] == before["terraform_data.late[0]"]


def test_a_drain_does_not_destroy_what_a_removed_block_keeps(project):
    deploy_folder(
        project,
        f'resource "local_file" "kept" {{\n'
        f' filename = "kept"\n content = "x"\n depends_on = [{STAND_IN}]\n}}\n',
    )
    project.write("extra.tf", "removed {\n from = local_file.kept\n lifecycle { destroy = false }\n}\n")
    project.apply(ELSEWHERE, ALLOW_STAND_IN, "--on-replace=drain")
    assert (project.dir / "kept").exists()


def test_a_drain_with_a_pending_move_of_the_host(project):
    deploy_folder(project)
    for name in ("folder.tf", "files.tf", "stages.yaml"):
        project.write(
            name, project.read(name).replace(STAND_IN, "terraform_data.main").replace('"cluster"', '"main"')
        )
    project.write("extra.tf", f"moved {{\n from = {STAND_IN}\n to = terraform_data.main\n}}\n")
    project.tfstage("apply", ELSEWHERE, "--on-replace=drain", stdin="yes\n")
    assert contents(project) == FILLED
    assert project.log("leaks") == []


def test_a_replacement_with_a_pending_move_of_the_host(project):
    deploy_folder(project)
    for name in ("folder.tf", "files.tf", "stages.yaml"):
        project.write(
            name, project.read(name).replace(STAND_IN, "terraform_data.main").replace('"cluster"', '"main"')
        )
    project.write("extra.tf", f"moved {{\n from = {STAND_IN}\n to = terraform_data.main\n}}\n")
    project.tfstage("apply", ELSEWHERE, stdin="yes\n")
    assert contents(project) == FILLED


def test_a_destroy_with_a_pending_move_keeps_the_engines_order(project):
    pool = logged("pool", "depends_on = [terraform_data.network]").replace(
        '"echo destroy', '"sleep 1; echo destroy'
    )
    deploy_folder(project, logged("network"), pool)
    text = (
        project.read("extra.tf")
        .replace('"network" {', '"vpc" {')
        .replace("terraform_data.network", "terraform_data.vpc")
    )
    project.write("extra.tf", text + "moved {\n from = terraform_data.network\n to = terraform_data.vpc\n}\n")
    project.destroy()
    assert [e for e in project.log("events") if "cluster" not in e] == ["destroy pool", "destroy network"]


def test_a_deletion_keeps_its_order_after_a_move(project):
    late = f"depends_on = [{RECORD}]"
    user = logged("user", "depends_on = [terraform_data.old, terraform_data.role]").replace(
        '"echo destroy', '"sleep 1; echo destroy'
    )
    counted = [text.replace("{\n", "{\n  count = 1\n", 1) for text in (logged("role"), user)]
    deploy_two_stages(project, logged("old", late), *counted)
    text = (
        project.read("extra.tf")
        .replace('"old" {', '"new" {')
        .replace("data.old", "data.new")
        .replace("count = 1", "count = 0")
    )
    project.write("extra.tf", text + "moved {\n from = terraform_data.old\n to = terraform_data.new\n}\n")
    project.apply("-var=records=www,api")
    assert [e for e in project.log("events") if "destroy" in e] == ["destroy user", "destroy role"]
