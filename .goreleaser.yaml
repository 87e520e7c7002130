# .ci/release runs this.
version: 2
project_name: trackbeam

builds:
  - &command
    id: linux
    main: ./cmd/trackbeam
    targets: [linux_amd64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, "-buildvcs={{ not .IsSnapshot }}"] # which stamps the tag as the version
    tags: [disable_grpc_modules] # Cloud Storage's gRPC transport, which is not used
    ldflags: [-s -w]
  - <<: *command
    id: others
    targets: [linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    skip: '{{ isEnvSet "QUICK" }}'
  - <<: *command
    id: cuda
    env: [CGO_ENABLED=1]
    tags: [disable_grpc_modules, cuda]
    skip: '{{ isEnvSet "QUICK" }}'

archives:
  - &archive
    id: plain
    ids: [linux, others]
    name_template: trackbeam_{{ .Version }}_{{ .Os }}_{{ .Arch }}
    format_overrides: [{ goos: windows, formats: [zip] }]
    files: [README.md, CHANGELOG.md, LICENSE, docs/*, examples/fixes.csv, { src: pipeline/internal/report/libraries/*.LICENSE, dst: licenses }]
  - <<: *archive
    id: cuda
    ids: [cuda]
    name_template: trackbeam_{{ .Version }}_{{ .Os }}_{{ .Arch }}_cuda

changelog:
  disable: true # there is CHANGELOG.md
