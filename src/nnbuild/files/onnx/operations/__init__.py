"""What each ONNX operation does to signals. `catalogue` lists them all.

A function's parameters are the operation's inputs and attributes, under ONNX's own names. So an
attribute that is not listed is refused, and never ignored.
"""
