"""The operators of quietct's own graph: each calls one stage of a `pipeline.Job`.

The SDK's `Operator` and `Application` are Holoscan's classes under another name. Taking them from Holoscan saves the
three seconds that `import monai` costs.
"""
