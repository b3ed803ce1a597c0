"""A repository of `FakeGitHub`: its Git data, pull requests, issues, releases and alerts."""

import io
import re
import tarfile
from base64 import b64encode
from datetime import UTC, datetime
from hashlib import sha1
from itertools import count
from pathlib import PurePosixPath

from tests.support.http_server import Reply
from tests.support.services import Refusal

ACCOUNT = {"login": "falaj-bot", "type": "User"}
MAX_BODY, MAX_LISTED_FILES = 65_536, 3000

_ids = count(1001)


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def _require(condition, message="Not Found", status=404):
    if not condition:
        raise Refusal(status, message=message)
    return condition


def _valid(condition, message):
    return _require(condition, f"Validation Failed: {message}", 422)


def _sha(*content):
    return sha1(repr(content).encode()).hexdigest()


class FakeRepository:
    def __init__(self, github, name, files, private=True):
        self._github, self.name, self._numbers = github, name, count(1)
        self.shown = {
            "id": next(_ids),
            "name": name.partition("/")[2],
            "full_name": name,
            "private": private,
            "default_branch": "main",
        }
        self.trees, self.commits, self.branches, self.protected = {}, {}, {}, set()
        self.pulls, self.issues, self.releases, self.alerts = {}, {}, [], []
        if files is not None:
            self.push("main", files)
        for method, pattern, answer in (
            ("GET", "", lambda _: self.shown),
            ("GET", "/branches", lambda r: github.paged(r, [*map(self._branch, self.branches)])),
            ("GET", "/branches/(.+)", lambda _, branch: self._branch(branch)),
            ("GET", "/contents/(.*)", self._contents),
            ("GET", "/git/ref/heads/(.+)", lambda _, branch: self._ref(branch)),
            ("GET", r"/git/trees/(\w+)", self._tree),
            ("POST", "/git/trees", self._new_tree),
            ("POST", "/git/commits", self._new_commit),
            ("POST", "/git/refs", self._new_ref),
            ("DELETE", "/git/refs/heads/(.+)", self._delete_ref),
            ("GET", "/pulls", self._pulls),
            ("POST", "/pulls", self._new_pull),
            ("GET", r"/pulls/(\d+)", lambda _, number: self.shown_pull(self._pull(number))),
            ("GET", r"/pulls/(\d+)/files", self._files),
            ("GET", r"/pulls/(\d+)/commits", self._commits),
            ("POST", r"/pulls/(\d+)/reviews", self._review),
            ("POST", r"/pulls/(\d+)/requested_reviewers", self._request_reviewers),
            ("PUT", r"/pulls/(\d+)/merge", self._merge),
            ("GET", "/issues", self._issues),
            ("POST", "/issues", self._new_issue),
            ("PATCH", r"/issues/(\d+)", self._edit_issue),
            (
                "GET",
                r"/issues/(\d+)/comments",
                lambda r, n: github.paged(r, self._pull(n)["_said"]),
            ),
            ("POST", r"/issues/(\d+)/comments", self._comment),
            ("POST", r"/issues/(\d+)/labels", self._label),
            ("GET", "/releases", lambda request: github.paged(request, self.releases[::-1])),
            ("POST", "/releases", self._new_release),
            ("PATCH", r"/releases/(\d+)", self._edit_release),
            ("GET", "/dependabot/alerts", self._alerts),
        ):
            github.route(method, f"/repos/{re.escape(name)}{pattern}", answer)

    def _links(self, path):
        return {
            "url": f"{self._github.url}/repos/{self.name}/{path}",
            "html_url": f"https://github.example/{self.name}/{path}",
        }

    def push(self, branch, files):
        """Each file is its content, or a pair of its mode and content. Returns the commit."""
        parent = self.branches.get(branch) or self.branches.get("main")
        tree = dict(self.trees[self.commits[parent]["tree"]]) if parent else {}
        for path, given in files.items():
            mode, content = given if isinstance(given, tuple) else ("100644", given)
            tree[path] = (mode, content.encode() if isinstance(content, str) else content)
        self.branches[branch] = sha = self._commit(self._keep(tree), [parent], f"Push to {branch}")
        for pull in self.pulls.values():
            if pull["state"] == "open" and pull["head"]["ref"] == branch:
                pull["head"]["sha"] = sha
        return sha

    def _keep(self, tree):
        self.trees[sha := _sha(sorted(tree.items()))] = tree
        return sha

    def _commit(self, tree, parents, message):
        self.commits[sha := _sha(tree, parents, message)] = {"tree": tree, "message": message}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, (_, content) in self.trees[tree].items():
                member = tarfile.TarInfo(f"{self.name.replace('/', '-')}-{sha[:7]}/{path}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        self._github.archives[self.name, sha] = packed.getvalue()
        return sha

    def files_at(self, ref):
        return self.trees[_require(self.commits.get(self.branches.get(ref, ref)))["tree"]]

    def _branch(self, name):
        sha = _require(self.branches.get(name), "Branch not found")
        commit = {"sha": sha, "commit": {"tree": {"sha": self.commits[sha]["tree"]}}}
        return {"name": name, "commit": commit, "protected": name in self.protected}

    def _ref(self, name):
        return {"ref": f"refs/heads/{name}", "object": {"sha": _require(self.branches.get(name))}}

    def _contents(self, request, path):
        files = self.files_at(request.query.get("ref", "main"))
        if path not in files:
            inside = [name for name in files if name.startswith(f"{path}/".lstrip("/"))]
            return [{"path": name, "type": "file"} for name in _require(inside)]
        if "raw" not in request.headers["Accept"]:
            return {"encoding": "base64", "content": b64encode(files[path][1]).decode()}
        return Reply(files[path][1], type="application/vnd.github.raw+json; charset=utf-8")

    def _tree(self, request, sha):
        modes = {path: mode for path, (mode, _) in _require(self.trees.get(sha)).items()}
        modes |= {str(up): "040000" for path in modes for up in PurePosixPath(path).parents[:-1]}
        listed = [path for path in sorted(modes) if "recursive" in request.query or "/" not in path]
        return {"tree": [{"path": p, "mode": modes[p]} for p in listed], "truncated": False}

    def _new_tree(self, request):
        base = request.json.get("base_tree")
        tree = dict(_valid(self.trees.get(base), "base_tree is not a tree")) if base else {}
        for entry in request.json["tree"]:
            _valid(entry["mode"] in ("100644", "100755", "120000"), "tree.mode")
            _valid(not {"", ".", "..", ".git"} & {*entry["path"].split("/")}, "tree.path")
            tree[entry["path"]] = (entry["mode"], entry["content"].encode())
        return Reply({"sha": self._keep(tree)}, 201)

    def _new_commit(self, request):
        given = request.json
        _valid(given["tree"] in self.trees and {*given["parents"]} <= {*self.commits}, "sha")
        return Reply({"sha": self._commit(given["tree"], given["parents"], given["message"])}, 201)

    def _new_ref(self, request):
        name = _valid(re.fullmatch("refs/heads/(.+)", request.json["ref"]), "ref")[1]
        _require(name not in self.branches, "Reference already exists", 422)
        _require(request.json["sha"] in self.commits, "Object does not exist", 422)
        self.branches[name] = request.json["sha"]
        return Reply(self._ref(name), 201)

    def _delete_ref(self, _request, name):
        _require(name in self.branches, "Reference does not exist", 422)
        _require(name not in {"main", *self.protected}, "Cannot delete this branch", 422)
        del self.branches[name]
        return Reply(status=204)

    def add_pull(self, patches=None, *, branch=None, base="main", author="visitor", **keys):
        """`patches` are by path. The keys that start with `_` are not shown as its fields."""
        number = next(self._numbers)
        branch = branch or f"change-{number}"
        sha = self.branches.get(branch) or self.push(branch, {f"{number}.txt": branch})
        patches = {"shop/cart.py": "@@ -1 +1 @@\n-old\n+new"} if patches is None else patches
        self.pulls[number] = {
            **self._links(f"pulls/{number}"),
            "number": number,
            "title": f"Change {number}",
            "body": None,
            "user": user(author),
            "state": "open",
            "draft": False,
            "merged": False,
            "merged_at": None,
            "created_at": self._time(),
            "author_association": "NONE",
            "head": {"ref": branch, "sha": sha, "repo": self.shown},
            "base": {"ref": base, "repo": self.shown},
            "changed_files": len(patches),
            "_files": [
                {"filename": path, "status": "modified"} | ({"patch": patch} if patch else {})
                for path, patch in patches.items()
            ],
            **{key: [] for key in ("_messages", "_said", "_reviews", "_labels", "_reviewers")},
            **keys,
        }
        return self.pulls[number]

    def add_merged_pull(self, **keys):
        return self.add_pull(state="closed", merged=True, merged_at=self._time(), **keys)

    def _time(self):
        return f"{datetime.fromtimestamp(self._github.now, UTC):%Y-%m-%dT%H:%M:%SZ}"

    def _pull(self, number):
        return _require(self.pulls.get(int(number)))

    def shown_pull(self, pull, without=()):
        return {k: v for k, v in pull.items() if not k.startswith("_") and k not in without}

    def _pulls(self, request):
        state = request.query.get("state", "open")
        found = [pull for pull in self.pulls.values() if state in ("all", pull["state"])][::-1]
        brief = [self.shown_pull(pull, ("merged", "changed_files")) for pull in found]
        return self._github.paged(request, brief)

    def _new_pull(self, request):
        given = request.json
        _valid({given["head"], given["base"]} <= {*self.branches}, "head")
        _valid(0 < len(given["title"]) <= 256 and len(given["body"]) <= MAX_BODY, "too long")
        pull = self.add_pull(branch=given.pop("head"), author=ACCOUNT["login"], **given)
        return Reply(self.shown_pull(pull), 201)

    def _files(self, request, number):
        return self._github.paged(request, self._pull(number)["_files"][:MAX_LISTED_FILES])

    def _commits(self, request, number):
        messages = self._pull(number)["_messages"][:250]
        return self._github.paged(request, [{"commit": {"message": text}} for text in messages])

    def _written(self, request, path):
        _valid(0 < len(request.json["body"]) <= MAX_BODY, "body is too long")
        return {**request.json, **self._links(path), "user": self._github.account}

    def _review(self, request, number):
        _valid(request.json["event"] in ("APPROVE", "REQUEST_CHANGES", "COMMENT"), "event")
        _valid(request.json["commit_id"] in self.commits, "commit_id")
        self._pull(number)["_reviews"].append(review := self._written(request, "reviews/1"))
        return review

    def _request_reviewers(self, request, number):
        pull, asked = self._pull(number), request.json["reviewers"]
        is_author = pull["user"]["login"].lower() in map(str.lower, asked)
        _require(not is_author, "Review cannot be requested from pull request author.", 422)
        pull["_reviewers"] = sorted({*pull["_reviewers"], *asked})
        return Reply(self.shown_pull(pull), 201)

    def _merge(self, request, number):
        pull, given = self._pull(number), request.json
        _require(pull["state"] == "open" and not pull["draft"], "Not mergeable", 405)
        _require(given.get("sha") in (None, pull["head"]["sha"]), "Head branch was modified.", 409)
        sha = self.push(pull["base"]["ref"], self.files_at(pull["head"]["sha"]))
        pull.update(state="closed", merged=True, merged_at=self._time())
        return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}

    def _comment(self, request, number):
        comment = self._written(request, f"issues/comments/{next(_ids)}")
        self._pull(number)["_said"].append(comment)
        return Reply(comment, 201)

    def _label(self, request, number):
        pull = self._pull(number)
        pull["_labels"] = sorted({*pull["_labels"], *request.json["labels"]})
        return [{"name": name} for name in pull["_labels"]]

    def _issues(self, request):
        """Pull requests are listed as issues too."""
        both = [*self.issues.values(), *map(self.shown_pull, self.pulls.values())]
        state = request.query.get("state", "open")
        return self._github.paged(request, [it for it in both if state in ("all", it["state"])])

    def _new_issue(self, request):
        _valid(0 < len(request.json["title"]) <= 256, "title")
        number = next(self._numbers)
        self.issues[number] = self._written(request, f"issues/{number}") | {"state": "open"}
        return Reply(self.issues[number], 201)

    def _edit_issue(self, request, number):
        _valid(len(request.json.get("body", "")) <= MAX_BODY, "body is too long")
        (issue := _require(self.issues.get(int(number)))).update(request.json)
        return issue

    def _new_release(self, request):
        _valid(request.json.get("tag_name"), "tag_name")
        id = next(_ids)
        self.releases.append({"id": id, "draft": False, **self._links(f"releases/{id}")})
        self.releases[-1].update(request.json)
        return Reply(self.releases[-1], 201)

    def _edit_release(self, request, id):
        [release] = _require([one for one in self.releases if one["id"] == int(id)])
        release.update(request.json)
        return release

    def add_alert(self, ecosystem, package, severity, summary="A fault", fixed_in=None):
        self.alerts.append(
            {
                **self._links(f"security/dependabot/{len(self.alerts) + 1}"),
                "state": "open",
                "dependency": {"package": {"ecosystem": ecosystem, "name": package}},
                "security_advisory": {"severity": severity, "summary": summary},
                "security_vulnerability": {
                    "first_patched_version": fixed_in and {"identifier": fixed_in}
                },
            }
        )
        return self.alerts[-1]

    def _alerts(self, request):
        _require(self.alerts is not None, "Dependabot alerts are disabled.", 403)
        _require("page" not in request.query, "The page parameter is not supported.", 400)
        found = [one for one in self.alerts if request.query.get("state") in (None, one["state"])]
        return self._github.paged(request, found, by="after")
