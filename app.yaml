application:
  title: "quietct: low-dose CT denoising with an audit"
  version: 0.1.0
  # The MAP specification and holoscan-cli spell these two keys differently.
  inputFormats: &formats ["file"]
  outputFormats: *formats
  input-formats: *formats
  output-formats: *formats

resources:
  cpu: 2
  memory: 4Gi
  # A GPU is used when there is one, and is not required.
  gpu: 0
  gpuLimit: 1
  gpuMemory: 2Gi
