import os

from tfstage.report.view import write


def test_writing_outlives_its_reader():
    reader, writer = os.pipe()
    write(writer, "é\udcff")
    received = os.read(reader, 10)
    os.close(reader)

    write(writer, "to nobody")

    os.close(writer)
    assert received == "é?".encode()
