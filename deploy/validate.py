"""Check the manifests against KubeRay's CRDs: python deploy/validate.py CRD.yaml ...

Get the CRDs from a cluster with `kubectl get crd rayclusters.ray.io -o yaml`, or from KubeRay's
repository. A CRD accepts misspelt fields, so its schema is made strict first.
"""

import sys
from pathlib import Path

import jsonschema
import yaml


def strict(schema: dict) -> dict:
    for child in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        strict(child)
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return schema


for crd in (yaml.safe_load(Path(name).read_text())["spec"] for name in sys.argv[1:]):
    kind = crd["names"]["kind"]
    (version,) = (v for v in crd["versions"] if v["name"] == "v1")
    manifest = yaml.safe_load(
        (Path(__file__).parent / "kuberay" / f"{kind.lower()}.yaml").read_text()
    )
    jsonschema.validate(manifest, strict(version["schema"]["openAPIV3Schema"]))
    print(f"{kind} is valid")
