name: spt-volume
display_name: spt
contributions:
  commands:
    - id: spt-volume.get_reader
      title: Open a store
      python_name: spt_volume._napari:get_reader
  readers:
    - command: spt-volume.get_reader
      filename_patterns: ["*.spt", "*.tvp", "*.wvt"]
      accepts_directories: false
