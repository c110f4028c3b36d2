"""One tiny package in the layout of each kind of registry."""

import io
import json
import tarfile
import zipfile
from hashlib import sha256

POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>shop</groupId><artifactId>{}</artifactId><version>1</version><packaging>pom</packaging>
{}</project>"""
GO_MOD = "module shop.test/tiny\n"


def _zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def _tarred(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def publish(folder, url):
    """`url` is where that folder is served."""
    wheel, about = "tiny-1-py3-none-any.whl", "tiny-1.dist-info"
    module = {"name": "tiny", "version": "1.0.0"}
    dist = {"dist": {"tarball": f"{url}/npm/tiny.tgz"}}
    manifest = '[package]\nname = "tiny"\nversion = "1.0.0"\n'
    crate = _tarred({"tiny-1.0.0/Cargo.toml": manifest, "tiny-1.0.0/src/lib.rs": ""})
    indexed = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}}
    files = {
        "simple/tiny/index.html": f'<a href="{wheel}">{wheel}</a>',
        f"simple/tiny/{wheel}": _zipped(
            {
                "tiny.py": "",
                f"{about}/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
                f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                f"{about}/RECORD": "",
            }
        ),
        "npm/tiny": json.dumps(
            {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": module | dist}}
        ),
        "npm/tiny.tgz": _tarred({"package/package.json": json.dumps(module)}),
        "cargo/config.json": json.dumps({"dl": f"{url}/cargo/{{crate}}.crate"}),
        "cargo/ti/ny/tiny": json.dumps(indexed | {"cksum": sha256(crate).hexdigest()}),
        "cargo/tiny.crate": crate,
        "go/shop.test/tiny/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        "go/shop.test/tiny/@v/v1.0.0.mod": GO_MOD,
        "go/shop.test/tiny/@v/v1.0.0.zip": _zipped({"shop.test/tiny@v1.0.0/go.mod": GO_MOD}),
        "maven/shop/tiny/1/tiny-1.pom": POM.format("tiny", ""),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
