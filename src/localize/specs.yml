# The built-in field specs. Those under `localize` in kkvars.yml have the same form.

- {kind: Kustomization, path: [resources, bases, components], reference: root}
- {kind: Kustomization, path: [generators, transformers, validators], reference: plugins}
- {kind: Kustomization, path: [configurations, crds, openapi.path], reference: file}
- {kind: Kustomization, path: ["patches[].path", "patchesJson6902[].path", "replacements[].path"], reference: file}
- {kind: Kustomization, path: patchesStrategicMerge, reference: file-or-inline}
- {kind: Kustomization, path: ["configMapGenerator[].env", "configMapGenerator[].envs"], reference: file}
- {kind: Kustomization, path: ["secretGenerator[].env", "secretGenerator[].envs"], reference: file}
- {kind: Kustomization, path: ["configMapGenerator[].files", "secretGenerator[].files"], reference: key=path}
- {kind: Kustomization, path: ["helmCharts[].valuesFile", "helmCharts[].additionalValuesFiles"], reference: file}
- {kind: Kustomization, path: helmGlobals.chartHome, reference: folder, default: charts, with: helmCharts}
- {kind: Kustomization, path: "helmChartInflationGenerator[].values", reference: file}
- kind: Kustomization
  path: "helmChartInflationGenerator[].chartHome"
  reference: folder
  default: charts
  with: helmChartInflationGenerator

- {apiVersion: builtin, kind: [ConfigMapGenerator, SecretGenerator], path: [env, envs], reference: file}
- {apiVersion: builtin, kind: [ConfigMapGenerator, SecretGenerator], path: files, reference: key=path}
- {apiVersion: builtin, kind: HelmChartInflationGenerator, path: [valuesFile, additionalValuesFiles], reference: file}
- {apiVersion: builtin, kind: HelmChartInflationGenerator, path: chartHome, reference: folder, default: charts}
- {apiVersion: builtin, kind: [PatchTransformer, PatchJson6902Transformer], path: path, reference: file}
- {apiVersion: builtin, kind: ReplacementTransformer, path: "replacements[].path", reference: file}
- {apiVersion: builtin, kind: PatchStrategicMergeTransformer, path: paths, reference: file-or-inline}

- {module: [copy, uri, patch, ansible.posix.patch], path: src, reference: file, unless: remote_src}
- {module: [win_copy, ansible.windows.win_copy], path: src, reference: file, unless: remote_src}
- {module: unarchive, path: src, reference: file, unless: {remote_src: true, copy: false}}
- {module: assemble, path: src, reference: folder, when: {remote_src: false}}
- {module: [template, win_template, ansible.windows.win_template], path: src, reference: template}
- {module: script, path: [_raw_params, cmd], reference: command}
- {module: include_vars, path: [_raw_params, file], reference: vars}
- {module: include_vars, path: dir, reference: folder, under: vars}
