"""The values that everything else works on: networks, formulas, boxes, contracts and reports."""
