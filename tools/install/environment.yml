# Only the installer needs this. The patchelf in the main environment cannot rename symbols.
channels: [conda-forge, nodefaults]
dependencies:
  - patchelf=0.19.2
