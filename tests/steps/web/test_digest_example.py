from tests.support.http_server import Reply, in_turn
from tests.support.paths import EXAMPLES

EXAMPLE = EXAMPLES / "web-digest" / "pipeline.yaml"


def test_each_article_is_posted_until_one_post_succeeds(engine, server, elsewhere):
    item = "<item><title>Wells</title><link>/wells</link></item>"
    feed = elsewhere.serve(Reply(f"<rss><channel>{item}</channel></rss>", type="text/xml"))
    link = elsewhere.serve(Reply("<p>They are full.</p>", type="text/html"), "/wells")
    server.serve(in_turn(Reply(status=500), Reply(status=204)), "/digests")
    engine.set_connection("digest", "http", {"base_url": server.url, "token": "a-token"})

    runs = [engine.run(EXAMPLE, {"feed": feed}) for _ in range(3)]

    assert [run.output for run in runs] == [None, 1, 0]
    digest = {"articles": [{"title": "Wells", "link": link, "start": "They are full."}]}
    assert [request.json for request in server.requests] == [digest, digest]
