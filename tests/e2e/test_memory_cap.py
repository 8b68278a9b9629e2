"""Input that is too large for a cap on memory gets an error, and no crash."""

import zipfile

from tests.lab.plain import OLD

MEBIBYTE = 2**20


def capped(project, *words, fails, kilobytes=1_500_000):
    return project.run(["sh", "-c", f'ulimit -v {kilobytes}; exec tfstage "$@"', "sh", *words], fails=fails)


def test_a_large_configuration(project):
    project.write("main.tf", "#\n" * MEBIBYTE + OLD)
    capped(project, "layers", fails="main.tf is larger than 2 MiB")

    project.write("main.tf", "#\n" * (MEBIBYTE // 2) + OLD)
    capped(project, "layers", kilobytes=300_000, fails="ran out of memory")

    project.write("main.tf", OLD)
    for name in "abc":
        project.write(f"{name}.tf.json", f'{{"//": "{name * 6 * MEBIBYTE}"}}')
    capped(project, "layers", fails="larger than 16 MiB in all")


def test_a_large_plan(project):
    project.write("main.tf", OLD)
    for name, start in {"own": b"PK", "staged": b"tfstage-plan 2 0\n"}.items():
        with (project.dir / name).open("wb") as file:
            file.write(start)
            file.truncate(4096 * MEBIBYTE)  # It takes no room on the disk.
    with zipfile.ZipFile(project.dir / "bomb", "w") as archive:
        archive.writestr("tfstate", "")
        archive.getinfo("tfstate").file_size = 2000 * MEBIBYTE

    for name in ("own", "staged", "bomb"):
        capped(project, "apply", name, fails="larger than 256 MiB")
