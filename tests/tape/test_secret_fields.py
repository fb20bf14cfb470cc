"""What a tool returns is searched for credentials, and all else in it is compared."""

import base64
import json

import pytest

from agenarc import LedgerError
from agenarc.tape.wire import Response
from tests.tape.plain_agent import A, B, ask, fetch, system, with_result, written
from tests.tape.plain_agent import run as run


@pytest.mark.parametrize(
    "result",
    [
        *({name: A} for name in ("github_token", "jwt", "pwd", "pass", "db_pass", "SecretString")),
        {"credentials": A},
        {"headers": {"Set-Cookie": f"sid={A}; Path=/", "Authorization": f"Token {B}"}},
        {"webhook_url": f"https://hooks.test/in/{A}"},
        {"connection": f"Server=db;Uid=sa;Pwd={A};"},
        f"> GET /\n> Authorization: Basic {A}==\n> Cookie: lang=en; sid={B}",
        f"password   = {A}\nAPI key:\t{B}",
        f"<db><password>{A}</password></db>",
        *(f"HOST=db\nDB_PASSWORD=Q7{sign}{A}{sign}x\n" for sign in "([{&;<,"),
        f"db:\n  password: Q7(x9){A}\n",
        {"api_keys": [A, B]},
        {"stripe_key": A},
        {"api_key": {"key": "prod", "value": A}},
        [["user", "ann"], ["password", A]],
        {"Name": "/prod/DB_PASSWORD", "Value": A},
        {"key": "DB_PASSWORD", "value": A},
        f'id,password\r\n1,{A}\r\n2,"x,{B}"',
        f"Found:\n\n| user | API key |\n|---|---|\n| ann | {A} |",
        {"columns": ["user", "password"], "rows": [["ann", A]]},
        f"curl -s https://ci.test/job \\\n  -u 'ann:{A}' | jq .",
        f"curl --user {A}: https://pay.test/charges",
        f"docker login --username ann --password {A}",
        {"command": f'deploy --token "{A}" --api-key {B}'},
        {"argv": ["deploy", "--password", A, "--verbose"]},
        f"Command '['deploy', '--token', '{A}', 'web']' returned non-zero exit status 1.",
        {"headers": [["Authorization", f"Bearer {A}"]]},
        f"curl -H 'Accept: a; b' -sSu ann:{A} https://ci.test",
        f"Command '['curl', '-u', 'ann:{A}', 'https://ci.test']' returned non-zero exit status 22.",
        {"argv": ["curl", "-u", f"ann:{A}"]},
        f"['curl', '-H', 'Accept: a; b', '-u', 'ann:{A}']",
        f'curl -A curl/8 "-u" ann:{A}',
        f"deploy --password \\\n  {A}",
        *(f"{command}{A} shop" for command in ("mysql -u root -p", "sshpass -p ", "redis-cli -a ")),
        f"docker login -u ann -p {A}",
        f"aws configure set aws_secret_access_key {A}",
        f"machine ci.test login ann password {A}",
        f"FROM python\nENV DB_PASSWORD {A}",
        f"env:\n  - name: DB_PASSWORD\n    value: {A}",
        f'<add key="ApiKey" value="{A}" />',
        f"os.environ['DB_PASSWORD'] = '{A}'\npassword: str = '{B}'",
        f"define( 'DB_PASSWORD', '{A}' );\n$db = ['password' => '{B}'];",
        f"CREATE USER ann WITH PASSWORD '{A}';",
        f"{{b'password': b'{A}'}}",
        f"**Password:** `{A}`",
        f" id | password\n----+----------\n  1 | {A}\n(1 row)",
        f"+----+----------+\n| id | password |\n+----+----------+\n|  1 | {A} |",
        f"│ id │ password │\n├────┼──────────┤\n│ 1 │ {A} │",
        f"-[ RECORD 1 ]---\nid       | 1\npassword | {A}",
        f"   id user  password\n0   1  ann  {A}",
        [["id", "user", "password"], [1, "ann", A]],
        f"dict_items([('user', 'ann'), ('password', '{A}')])",
        f"Headers([(b'authorization', b'Bearer {A}')])",
        f"[('user', 'ann'),\n ('password', '{A}')]",
        f"request.add_header('X-Api-Key', '{A}')",
        f"deploy --with-token {A}",
        f"curl -u {A}:X https://desk.test",
        {"argv": ["deploy", "--password", f"${A}", "--token", f"-{B}"]},
        f"DB_PASSWORD=Ab3`{A}",
        {"password": f"/{A}.x"},
        f"http -a bob:{A} GET https://ci.test",
        f"requests.get(url, auth=('bob', '{A}'))",
        f'HTTPBasicAuth("bob", "{B}")',
        {"auth": ["bob", A]},
        [["Username:", "Password:"], ["ann", A, "new"]],
        [["username", "password", "2fa_enabled"], ["ann", A, "yes"]],
        [["prod", "password", A]],
        f"Office wifi,\nNetwork,Password\nGuest,{A}",
        [["Email Address", "Password", "Note"], ["ann@shop.test", A]],
        f"Hi, please import these:\nuser,password\nann,{A}",
        f"Staging accounts,,\napp,password,since\nshop,{A},May",
        f"[('app', 'since', 'api_key'), ('shop', 'May', '{A}')]",
        [["Accounts"], ["userId", "displayName", "password"], [1, "Ann", A]],
        f"xh -a bob:{A} ci.test",
        f"Columns: ['id', 'user', 'password']\nRows: [(1, 'bob', '{A}')]",
        f'get(url, auth=(user, "{A}"))\nAUTH = (\n    "{B}",\n    "X",\n)',
        f".venv/bin/http -A bearer -a {A} ci.test",
        f"[('at', 'phone', 'password'), (Decimal('1.50'), '(555) 0134', '{A}')]",
        f"[('user', 'password'), ('ann', '{A}')]",
        {"command": f'gpg --passphrase "my own {A}"'},
        f"\ufeffpassword,user\n{A},ann",
        f"[('id', 'user', 'password'), (1, 'ann', '{A}'), (2, None, '{B}')]",
        {"argv": ["deploy", "--password", f"my own {A}"]},
        f"deploy --password 'my own {A}'",
        f"curl https://ci.test/?a=1&&c=2 -u ann:{A}",
    ],
)
def test_a_credential_in_a_tools_result_reaches_no_file(run, tape_path, result):
    text = result if isinstance(result, str) else json.dumps(result)
    for mode in ("all", None):
        run(lambda player: ask(player, "Hi", *with_result(text)), mode)
    assert "madeup" not in written(tape_path)


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [
        ('{"prior_authorization": "%s"}', "approved_in_full", "denied"),
        ('{"authorization": "%s"}', "Approved for 250 USD", "DECLINED"),
        ('{"token": "0x%s"}', "A0b86991c6" * 4, "6B175474E8" * 4),
        ('{"token": "%s"}', "WRAPPED-ETHER-2", "USDC"),
        ('{"boarding_pass": "%s"}', "BA117x12A9", "BA118x12A9"),
        ('["api_key", "%s"]', "oauth2", "saml20"),
        ('{"key": "password", "value": "%s"}', "Mot de passe", "Passwort"),
        ('{"last_changed_password": %s}', 712345678, 712345679),
        ('{"aws_key": "uploads/%s.pdf"}', "a8f3k2j9x0q1", "b8f3k2j9x0q2"),
        ('{"pwd": "%s"}', "/srv/app1x", "/srv/other"),
        ("curl -s x.test | docker run -i -u 1000:%s app", "100100", "100200"),
        ("aws get --secret %s --password-stdin file1234", "staging-db", "prod-db"),
        pytest.param("curl -d " + "'a' " * 90 + "%s", "shop2024", "shop2025", id="many quotes"),
        ("list --page-token %s", "a8f3k2j9x0q1z7", "b8f3k2j9x0q2z7"),
        ("--- PASS: %s (0.00s)", "TestS3Upload", "TestLogin"),
        ("PASS: %s", "tests/t0001.sh", "tests/t0002.sh"),
        ("[('PASS', '%s')]", "case17", "case18"),
        ('{"password": "%s"}', "must be at least 8 characters", "accepted"),
        ('{"password": ["%s"]}', "This field is required.", "Fine"),
        ('{"password": "%s"}', "密码长度至少为八位", "通过"),
        ('{"api_key": "%s"}', "not configured", "configured"),
        ("    api_key: %s API key.", "OpenAI", "Gemini"),
        ("    password = %s", "form.password1.data", "form.password2.data"),
        ("authenticate(user=user, password=%s)", "password1", "password2"),
        ("def sign(private_key: %s):", "rsa.RSAPrivateKey", "dsa.DSAPrivateKey"),
        ('ENV_API_KEY = "%s"', "SHOP_API_KEY", "BANK_API_KEY"),
        ('GRANT_REFRESH_TOKEN = "%s"', "refresh_token", "code"),
        ("pg_dump --no-password %s", "shop2024", "billing2019"),
        ("ansible --private-key %s", "~/.ssh/id_ed25519", "keys/ec2-prod.pem"),
        ("gcloud secrets access --secret=%s", "stripe-prod-2", "stripe-test-2"),
        ("[('id', 'INTEGER'), ('password', '%s')]", "VARCHAR(255)", "TEXT"),
        ("fields = ['password', '%s']", "address1", "address2"),
        ("curl -s x.test && date -u +%%H:%s", "%M:%SZ", "%M"),
        ("mysql -h db -P %s --protocol tcp", "330606", "330607"),
        ("docker compose -f login.yml -p %s up", "shop2024", "prod2025"),
        ("- name: AUTH_IMAGE\n  value: auth:%s", "v1.2.3-7f3a9c2", "v1.2.4-8f3a9c2"),
        ('{"password": ["%s"]}', "has already been taken", "needs one digit"),
        ("find /var/lib/mysql -print%s", "f2024x", "f2025x"),
        ("the http server: grep -a %s log", "http://a1b2c3.test", "http://b1b2c3.test"),
        ('{"auth": ["basic", "%s"]}', "oauth2", "saml20"),
        ('{"auth": ["basic", "%s"]}', "OAuth2", "mTLS13"),
        ("useAuth('admin', 'tenant_%s')", "8f3a91bc", "9f3a91bc"),
        ("existingSecret: %s", "postgres-auth-2024", "postgres-auth-2025"),
        ("OPENAI_API_KEY=%s", "your-api-key", "sk-xxx"),
        ("http -a localhost:8080/%s", "v1Beta2", "v2Beta9"),
        ("[('Admin password', 'open', 'ann'), ('%s', 'open', 'bo')]", "MacBookM2", "ThinkPadX1"),
        ("subject,state\nAdmin password,open\n%s,open\n", "MacBookM2", "ThinkPadX1"),
        ("| name | type |\n|---|---|\n| api_key | str |\n| %s | str |\n", "base64Data", "utf8Data"),
        ("PASS: %s", "12tests", "11tests"),
        ("event,who,method,request\nlogin,ann,password,req_%s", "7f3a9c2e1b", "8f3a9c2e1b"),
        ("SUITE_PASS=%s", "118/120", "0/120"),
        ("TENANT_KEY=%s", "north-7f3a9c21d4", "south-11aa22bb33"),
    ],
)
def test_ordinary_data_under_a_suggestive_name_is_compared(run, tape_path, form, old, new):
    run(lambda player: ask(player, "Hi", *with_result(form % old)), "all")
    assert "__secret" not in written(tape_path)
    with pytest.raises(LedgerError):
        run(lambda player: ask(player, "Hi", *with_result(form % new)))


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("login --password '%s'", "Winter_2024"),
        ('{"password": "%s"}', "this is my long phrase"),
        ("name,role,method,password\nbob,user,password,\nann,admin,password,%s", "Sunflower2024"),
        ("Vendors,,\nVendor,Password,Notes\nAcme,%s,", "Sunflower2024"),
        ("Here you go,as asked\nnetwork,password\nguest,%s", "Sunflower2024"),
        ("user    password\n------  --------\nann     %s\n", "Sunflower2024"),
        ("  id  full name    password\n   1  Ann Lee      %s", "Sunflower2024"),
        ("NAME   TEAM   PASSWORD\nann           %s", "Sunflower2024"),
        (
            "<tr><th>user</th><th>password</th></tr><tr><td>a</td><td><b>%s</b></td>",
            "Sunflower2024",
        ),
        ("password: %s and a user", "hunter22"),
        ("User(name=ann, password=%s)", "hunter22"),
        ("[db]\npassword = %s", "secret123"),
        ("DB_PASSWORD=%s", "supersecretpassword"),
        ("redis:6379,password=%s,ssl=True", "RedisPass2024"),
        ("User(name=ann, password=%s)", "monkey2024"),
        ("POSTGRES_PASSWORD: %s", "AcmeProdPassword"),
        ("spring.datasource.password = %s", "Prod2024SecretKey"),
        ("USER=ann\nPASS=%s", "correct-horse-battery-staple"),
        ("JWT_SECRET = '%s'", "ACME_PROD_SECRET_KEY_2024"),
        ('{"pwd": "%s"}', "TestUser#2024!"),
        ('{"password": "%s (must be changed at first login)"}', "Summer2024"),
        ("password: %s\uff0c请登录后立即修改您的初始密码", "Xk39dLq2"),
        ('{"passphrase": "%s"}', "my cat is not a dog 1987"),
        ('{"auths": {"r.test": {"auth": "YW5uOmh1bnRlcjIy"}}, "note": "%s"}', "hunter22"),
    ],
)
def test_a_password_that_is_made_of_words_is_still_one(run, tape_path, form, password):
    run(lambda player: ask(player, "Hi", *with_result(form % password)), "all")
    assert password not in written(tape_path)


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [
        ('{"password": "%s"}', "ist zu kurz", "ist zu lang"),
        ("user,password\nann,%s", "reset-2024", "expired-2025"),
        ("user,password\nann,%s", "argon2id", "md5crypt"),
        ("**Password:** %s", "8-64characters", "12-64characters"),
        ("**API key:** `%s`", "settings.api_key2", "settings.api_key3"),
        ('["API Key", "%s"]', "OAuth2", "mTLS13"),
        ('{"reset_password": "%s"}', "Zurücksetzen", "Wiederherstellen"),
        ('--forgot-password "%s"', "Forgot it all?", "Lost it all?"),
        ("Accounts,\nuser,password\nann,%s", A, B),
        ('[["09:00", "login", "password"], ["09:05", "order", "%s"]]', "ORD-7F3K92", "ORD-8F3K92"),
        ("ann,login,password\nbob,purchase,%s", "ORD-7F3K92", "ORD-8F3K92"),
        ('[["host", "db"], ["password", "%s"]]', "qhTzLmWvRbNcXkPd", "qhTzLmWvRbNcXkPe"),
        ("psql --password %s", "tenant42", "tenant43"),
        ("connect(password=%s)", "new_password1", "old_password1"),
        ("name: %s\npassword: d29yZHByZXNzLWRi", "wordpress-db", "redis-cache"),
        ("ENV AUTH_POOL %s", "eu-west-1a-prod", "us-east-1b-prod"),
    ],
)
def test_what_may_be_a_password_or_not_is_hidden_and_compared(run, tape_path, form, old, new):
    def agent(value):
        return lambda player: ask(player, "Hi", *with_result(form % value), says=[f"({old})"])

    assert run(agent(old), "all") == run(agent(old)) == f"({old})"
    assert old not in written(tape_path)
    for other in (new, "ok", "dummy"):
        with pytest.raises(LedgerError):
            run(agent(other))


@pytest.mark.parametrize(
    ("form", "plain"),
    [
        ("data:\n  password: %s", A),
        *(("Authorization: Basic %s", account) for account in (f"ann:{A}", f"{A}:", f"{A}:X")),
    ],
)
def test_a_password_in_base64_that_a_reply_says_plainly(run, tape_path, form, plain):
    result = with_result(form % base64.b64encode(plain.encode()).decode())
    for mode in ("all", None):
        assert run(lambda player: ask(player, "Hi", *result, says=[f"It is {A}"]), mode)[6:] == A
    assert A not in written(tape_path)


@pytest.mark.parametrize("form", ["用密码%s登录", "mysql -p%s", "\x1b[1;32m%s\x1b[0m", "7z -x%s a"])
@pytest.mark.parametrize("password", ["Tr0ub4dor3", "pa55wd"])
def test_a_short_password_that_a_letter_touches(run, tape_path, monkeypatch, form, password):
    def agent(player):
        said = ask(player, system(password), "Hi", says=[form % password])
        return said, ask(player, system(password), "Hi", *with_result(json.dumps([said])))

    monkeypatch.setenv("DB_PASSWORD", password)
    assert run(agent, "all") == run(agent) == (form % password, "ok")
    assert password not in written(tape_path)
    monkeypatch.delenv("DB_PASSWORD")
    assert run(agent) == (form % password, "ok")


@pytest.mark.parametrize(
    ("value", "said", "stays"),
    [
        ("张伟", "好的张伟的订单已发货", False),
        ("김민수", "김민수님께 보냈습니다", False),
        ("13800138000", "电话是13800138000号", False),
        ("13800138000", "Order 913800138000", True),
        ("Ann", "The Annual report", True),
    ],
)
def test_a_redacted_value_in_a_language_without_spaces(run, tape_path, value, said, stays):
    tape_path.with_name("agenarc.yaml").write_text("redact: ['Customer: (?P<value>.+)']")
    for mode in ("all", None):
        assert run(lambda player: ask(player, f"Customer: {value}", says=[said]), mode) == said
    assert (value in written(tape_path)) == stays


def test_a_missing_turn_is_compared_beside_a_sure_password(run, tape_path):
    def agent(player, *statuses):
        ask(player, "Hi", *with_result(json.dumps({"password": A})))
        for status in statuses:
            ask(player, "And?", *with_result(f"user,password\nann,{status}"))

    run(agent, "all")
    run(lambda player: agent(player, "reset-2024"), "missing")
    run(lambda player: agent(player, "reset-2024"))
    with pytest.raises(LedgerError):
        run(lambda player: agent(player, "expired-2025"))


def test_a_password_in_a_text_that_is_only_downloaded(run, tape_path):
    answer = Response(200, {"content-type": "text/plain"}, [f"HOST=db\nDB_PASSWORD={A}\n".encode()])
    for mode in ("all", None):
        assert b"HOST=db" in run(lambda player: fetch(player, "settings", answer), mode).content
    assert A not in written(tape_path)


@pytest.mark.parametrize(
    "answer", [{"password": A}, Response(200, {}, [f"password: {A}".encode()])]
)
def test_a_password_that_a_server_gave_before_the_model_said_it(run, tape_path, answer):
    run(lambda player: (fetch(player, "me", answer), ask(player, "Hi", says=[A])), "all")
    assert A not in written(tape_path)
