"""The table of planted faults keeps up with the source. `python -m tests.faults` plants them."""

from tests.faults import FAULTS, PACKAGE, TESTS


def test_each_fault_has_one_place_to_go_and_tests_to_catch_it():
    for fault in FAULTS:
        source = (PACKAGE / fault.file).read_text()
        assert source.count(fault.old) == 1, f"{fault.name} needs updating in tests/faults.py"
        compile(source.replace(fault.old, fault.new), fault.name, "exec")
        file, _, test = fault.tests.partition("::")
        assert f"def {test}" in (TESTS / file).read_text(), fault.name
    assert len({fault.name for fault in FAULTS}) == len(FAULTS)
