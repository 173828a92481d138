package review

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// indexedLines is count lines of a format, which is given each line's index.
func indexedLines(format string, count int) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, format+"\n", n)
	}
	return text.String()
}

func commitFiles(c grokrig.Checkout, files map[string]string) {
	for name, text := range files {
		c.Write(name, text)
	}
	c.Commit()
}

// replace edits a file on disk.
func replace(c grokrig.Checkout, name, old, current string) {
	c.T.Helper()
	text, err := os.ReadFile(c.Path(name))
	if harness.Must(c.T, err); !strings.Contains(string(text), old) {
		c.T.Fatalf("%s lacks %q", name, old)
	}
	c.Write(name, strings.Replace(string(text), old, current, 1))
}

// Each shop has a changed file, too large to go whole, whose function starts to
// use a function and a method from another. A third file calls it. Lines that
// say "wanted" must be sent, and those that say "decoy" must not.
var shops = map[string]struct {
	changed, edit string
	files         map[string]string
}{
	"Go": {"till/till.go", "tax.Levy(cart.Sum())", map[string]string{
		"till/till.go": "package till\n\nimport \"example.com/shop/tax\"\n\nfunc Total(\n\tcart *tax.Cart,\n) int {\n\t// wanted 1\nSTEPS\treturn OLD\n}\n\nFILLER",
		"tax/tax.go": "package tax\n\nconst help = `\nfunc Levy(decoy int) {\n`\n\nvar (\n\ta = 1\n\tb = 2\n)\n\nfunc Levy(n int) int {\n\treturn n // wanted 2\n}\n\n" +
			"type Cart struct{}\n\nfunc (c *Cart) Sum() int {\n\treturn 1 // wanted 3\n}\n\ntype Hash struct{}\n\nfunc (h Hash) Sum() int { return decoy }\n",
		"main.go":    "package main\n\nimport \"example.com/shop/till\"\n\nfunc main() {\n\ttill.Total(nil) // wanted 4\n}\n",
		"old/old.go": "package old\n\nfunc Levy(decoy int) {}\n\nfunc Total() {}\n\nfunc f() {\n\tTotal() // decoy\n}\n",
	}},
	"Python": {"shop/till.py", "levy(cart.sum_up())", map[string]string{
		"shop/till.py": "from .tax import Cart, levy\n\n@cached\ndef total(\n\tcart: Cart,\n) -> int:\n\t# wanted 1\nSTEPS\treturn OLD\n\nFILLER",
		"shop/tax.py": "'''\ndef levy(decoy):\n'''\nimport os\n\ndef levy(n):\n    return n  # wanted 2\n\nclass Cart:\n    def sum_up(self):\n        return 1  # wanted 3\n\n" +
			"class Hash:\n    def sum_up(self): return decoy\n",
		"main.py":     "from shop import till\n\ndef main():\n    till.total(None)  # wanted 4\n",
		"shop/old.py": "def levy(decoy): pass\n\ndef total(): pass\n\ntotal()  # decoy\n",
	}},
	"JavaScript": {"till.js", "`${levy(cart.sumUp())}`", map[string]string{
		"till.js": "const { levy } = require('./tax')\n\nexports.total = function (cart) {\n\t// wanted 1\nSTEPS\treturn OLD\n}\n\nFILLER",
		"tax.js": "/*\nfunction levy(decoy) {\n*/\nconst tick = /`/\n\nfunction levy(n) {\n  return n // wanted 2\n}\n\nCart.prototype.sumUp = function () {\n  return 1 // wanted 3\n}\n\n" +
			"class Hash {\n  sumUp() { return decoy }\n}\n",
		"main.js": "const till = require('./till')\n\ntill.total(null) // wanted 4\n",
		"old.js":  "function levy(decoy) {}\n\nfunction total() {}\n\ntotal() // decoy\n",
	}},
	"TypeScript": {"src/till.ts", "levy(basket.sumUp())", map[string]string{
		"src/till.ts": "import {\n  levy,\n  type Cart,\n} from './tax/index.js'\n\nexport const total = async (\n\tbasket: Cart\n): Promise<number> => {\n\t// wanted 1\nSTEPS\treturn OLD\n}\n\nFILLER",
		"src/tax/index.ts": "export function levy<T>(n: T): T {\n  return n // wanted 2\n}\n\nexport class Cart {\n  public async sumUp(): number {\n    return 1 // wanted 3\n  }\n}\n\n" +
			"class Hash {\n  sumUp() { return decoy }\n}\n",
		"src/main.tsx": "import { total } from './till'\n\nconst App = () => <p>{total(null)}</p> // wanted 4\n",
		"src/old.ts":   "export function levy(decoy) {}\n\nfunction total() {}\n\ntotal() // decoy\n",
	}},
	"Java": {"shop/Till.java", "Tax.levy(basket.sumUp())", map[string]string{
		"shop/Till.java":    "package shop;\n\nimport shop.tax.Tax;\n\npublic class Till {\n @Override\n public static int total(Cart basket) {\n\t\t// wanted 1\nSTEPS\t\treturn OLD;\n }\nFILLER}\n",
		"shop/tax/Tax.java": "package shop.tax;\n\npublic final class Tax {\n  public static <T> List<T> levy(T n) {\n    return n; // wanted 2\n  }\n}\n",
		"shop/Cart.java":    "package shop;\n\nclass Cart {\n  int sumUp() {\n    return 1; // wanted 3\n  }\n}\n",
		"shop/Main.java":    "package shop;\n\nclass Main {\n  void main() {\n    Till.total(null); // wanted 4\n  }\n}\n",
		"old/Old.java":      "package old;\n\nclass Old {\n  int levy(int decoy) {}\n  int sumUp() { return decoy; }\n  void total() {\n    total(); // decoy\n  }\n}\n",
	}},
	"Rust": {"src/till.rs", "levy(basket.sum_up())", map[string]string{
		"src/till.rs": "use crate::tax::{levy, Cart};\n\npub(crate) fn total<'a, T>(basket: &'a Cart) -> u32\nwhere\n\tT: Copy,\n{\n\t// wanted 1\nSTEPS\tOLD\n}\n\nFILLER",
		"src/tax.rs": "const HELP: &str = r#\"\nfn levy(decoy: \"u32) {\n\"#;\nuse std::fmt;\n\npub const fn levy(n: u32) -> u32 {\n    n // wanted 2\n}\n\n" +
			"impl<'a> Summed for Cart<'a> {\n    fn sum_up(&self) -> u32 {\n        1 // wanted 3\n    }\n}\n\nimpl Hash {\n    fn sum_up(&self) { decoy }\n}\n",
		"src/main.rs": "mod till;\n\nfn main() {\n    till::total(&cart); // wanted 4\n}\n",
		"src/old.rs":  "fn levy(decoy: u32) {}\n\nfn total() {}\n\nfn f() {\n    total(); // decoy\n}\n",
	}},
}

// tooLarge is statements that keep a file from going whole.
var tooLarge = indexedLines(" ;\n ; // a line that only takes up room, of which there are many: %d", 3000)

func TestContextInEachLanguage(t *testing.T) {
	for language, shop := range shops {
		t.Run(language, func(t *testing.T) {
			c := grokrig.EmptyCheckout(t)
			commitFiles(c, shop.files)
			replace(c, shop.changed, "STEPS", indexedLines("\t\tstep(%d);", 10))
			replace(c, shop.changed, "FILLER", "x;\n"+tooLarge)
			c.Commit()
			replace(c, shop.changed, "OLD", shop.edit)
			inEveryScope(c, func(p grokrig.ReviewPreview) {
				p.Once("wanted 1", "wanted 2", "wanted 3", "wanted 4", "step(0)", "step(9)").Hides("decoy", "takes up room")
			})
		})
	}
}

func TestContextHasTheCallersOfWhatIsGone(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	commitFiles(c, map[string]string{
		"a.py":     "def renamed():\n    pass\n\ndef removed():\n    pass\n\nclass Box:\n    def __init__(self, size):\n        pass\n",
		"gone.py":  "def deleted():\n    pass\n",
		"user1.py": "from a import renamed\n\n\n\nrenamed(1)\n",
		"user2.py": "import a\n\n\n\na.removed(2)\n",
		"user3.py": "from gone import *\n\n\n\ndeleted(3)\n",
		"user4.py": "from a import Box\n\n\n\nBox(4)\n",
	})
	c.Write("a.py", "def called():\n    pass\n\nclass Box:\n    def __init__(self, size, colour):\n        pass\n")
	c.Remove("gone.py")
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Once("5| renamed(1)", "5| a.removed(2)", "5| deleted(3)", "5| Box(4)")
	})
}

// In each case the file "lib" declares a function that "user" calls by another
// name. A change to either must bring the line of the other that says "wanted".
func TestContextFollowsOtherNamesForAFunction(t *testing.T) {
	const gap = "\n\n\n\n\n"
	const jsLib = "export function levy(n) {\n  return OLD // wanted\n}\n"
	const jsDefault = "export default function levy(n) {\n  return OLD // wanted\n}\n"
	const jsCall = gap + "charge(OLD) // wanted\n"
	for name, test := range map[string]struct{ libPath, lib, userPath, user string }{
		"Python": {"tax.py", "def levy(n):\n    return OLD  # wanted\n",
			"till.py", "from tax import (\n    levy as charge,\n)" + gap + "charge(OLD)  # wanted\n"},
		"Rust": {"src/tax.rs", "pub fn levy(n: u8) -> u8 {\n    OLD // wanted\n}\n",
			"src/till.rs", "use crate::tax::{levy as charge, Cart};" + gap + "fn f() {\n    charge(OLD); // wanted\n}\n"},
		"Java method reference": {"Tax.java", "class Tax {\n  int levy(int n) {\n    return OLD; // wanted\n  }\n}\n",
			"Till.java", "class Till {\n  void f(Tax t) {\n    OLD.map(t::levy); // wanted\n  }\n}\n"},
		"import":     {"tax.ts", jsLib, "till.ts", "import { levy as charge } from './tax'" + jsCall + gap + "function levy() {}\n"},
		"require":    {"tax.js", jsLib, "till.js", "const { levy: charge } = require('./tax')" + jsCall},
		"default":    {"sales-tax.js", jsDefault, "till.js", "import charge, { other } from './sales-tax.js'" + jsCall},
		"as default": {"tax/index.js", jsDefault, "till.js", "import { default as charge } from './tax'" + jsCall},
		"default, declared apart": {"tax.js", "const levy = (n) => {\n  return OLD // wanted\n}\nexport default levy;\n",
			"till.js", "import charge from './tax'" + jsCall},
	} {
		t.Run(name, func(t *testing.T) {
			c := grokrig.EmptyCheckout(t)
			commitFiles(c, map[string]string{
				test.libPath: test.lib, test.userPath: test.user,
				"old/tax.js":  "export default function levy(decoy) {}\n",
				"old/till.js": "import charge from './tax'" + gap + "charge(decoy)\n",
			})
			replace(c, test.libPath, "OLD", "NEW")
			c.Preview().PartsOf(test.userPath, "callers").Hides("decoy").SendsOf(test.userPath, "wanted")
			c.Commit()
			replace(c, test.userPath, "OLD", "NEW")
			c.Preview().PartsOf(test.libPath, "definitions").Hides("decoy").SendsOf(test.libPath, "wanted")
		})
	}
}

func TestContextLeavesOutTheCallersOfANeighbour(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	const kept, extra = "  @Override\n  int kept() {\n    return 1;\n  }\n", "  @Override\n  int extra() {\n    return 2;\n  }\n\n"
	commitFiles(c, map[string]string{
		"Tax.java":  "class Tax {\n" + kept + "}\n",
		"Till.java": "class Till {\n  void f(Tax tax) {\n    tax.kept();\n  }\n}\n",
	})
	replace(c, "Tax.java", kept, extra+kept)
	c.Preview().PartsOf("Till.java")
	c.Commit()
	replace(c, "Tax.java", extra, "")
	c.Preview().PartsOf("Till.java")
}

func TestContextByTheKindOfFile(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	names := []string{"main.c", "script.rb", "README.md", "config.yaml", "testdata/data.go"}
	for _, name := range names {
		c.Write(name, indexedLines("line %d", 30))
	}
	commitFiles(c, map[string]string{
		"a_test.go": "package a\n\nfunc TestOne(t *testing.T) {\n" + indexedLines("\tstep(%d)", 10) + "\tOLD\n}\n\nfunc TestTwo(t *testing.T) {\n\tunrelated()\n}\n\n" +
			"func helper() {\n\tsetUp()\n}\n",
		"a.test.ts": "describe('a', () => {\n  it('one', () => {\n" + indexedLines("    check(%d)", 10) + "    OLD\n  })\n\n  it('two', () => {\n    unrelated()\n  })\n})\n",
	})
	for _, name := range names {
		replace(c, name, "line 15", "changed")
	}
	replace(c, "a_test.go", "OLD", "helper()")
	replace(c, "a.test.ts", "OLD", "done()")
	c.Preview().PartsOf("main.c", "diff", "file").PartsOf("script.rb", "diff", "file").
		PartsOf("README.md", "diff").PartsOf("config.yaml", "diff").PartsOf("testdata/data.go", "diff").
		PartsOf("a_test.go", "diff", "enclosing code", "definitions").
		Once("func TestOne", "step(0)", "step(9)", "setUp()", "describe('a'", "check(0)").Hides("unrelated")
}

func TestContextSendsNothingTwice(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	function := func(name string, lines int) string {
		return "package a\n\nfunc " + name + "() {\n" + indexedLines("\t"+name+"Step(%d)", lines) + "}\n"
	}
	commitFiles(c, map[string]string{"mode.go": function("mode", 30), "moved.go": function("moved", 30), "most.go": function("most", 30)})
	harness.Must(t, os.Chmod(c.Path("mode.go"), 0o755))
	c.Git("mv", "moved.go", "elsewhere.go")
	c.Write("new.go", function("fresh", 30)+"\nfunc other() { fresh(); most() }\n")
	replace(c, "most.go", indexedLines("\tmostStep(%d)", 20), indexedLines("\tfresh() // %d", 20))
	c.Preview().PartsOf("mode.go", "diff").PartsOf("elsewhere.go", "diff").PartsOf("new.go", "diff").PartsOf("most.go", "diff", "rest of file").
		Once("freshStep(7)", "func most()", "mostStep(20)", "mostStep(29)", "func other").Hides("modeStep", "movedStep")
}

func TestContextComesFromTheVersionUnderReview(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	write := func(version string) { c.Write("b.go", "package a\n\nfunc used() { "+version+" }\n") }
	write("inCommit")
	c.CommitFile("a.go", "package a\n")
	c.CommitFile("a.go", "package a\n\nvar x = used()\n")
	write("inIndex")
	c.Git("add", "b.go")
	write("onDisk")
	c.Preview("--commit", "HEAD").Shows("3| func used() { inCommit }").Hides("inIndex", "onDisk")
}

func TestContextObeysWhatWithholds(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	files := map[string]string{
		".gitignore": "ignored.py\n", ".grokignore": "private.py\n", ".gitattributes": "vault.py filter=git-crypt\ntool.py linguist-generated\n",
		"a.py": "def changed():\n    return 1\n", "open.py": "from a import changed\nchanged('visible')\n",
	}
	for _, name := range []string{"ignored.py", "private.py", "vault.py", "tool.py", "excluded.py", ".ssh/keys.py", "vendor/v.py", "../outside.py"} {
		files[name] = "from a import changed\nchanged('canary')\n"
	}
	c.Link("link.py", "../outside.py")
	commitFiles(c, files)
	replace(c, "a.py", "1", "2")
	c.Preview("--exclude", "excluded.py").Shows("visible").Hides("canary")
	c.Commit()
	c.Preview("--commit", "HEAD", "--exclude", "excluded.py").Shows("visible").Hides("canary")
}

// A change that guesses a secret as a name must learn nothing from what is chosen.
func TestContextCannotConfirmASecret(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	token := func(letter string) string { return "ghp_" + strings.Repeat(letter+"1B2", 9) }
	key := func(body string) string {
		return "-----BEGIN RSA PRIVATE" + " KEY-----\n" + strings.Repeat("a1B2", 16) + "\n" + body + "\n-----END RSA PRIVATE" + " KEY-----\n"
	}
	guess := strings.Repeat("q7Zx", 16)
	textWith := func(token, body string) string {
		commitFiles(c, map[string]string{"a.go": "package a\n", "b.go": "package a\n\nvar b = " + token + "\n\nfunc masked() {}\n" + key(body)})
		c.Write("a.go", "package a\n\nfunc "+guess+"() {}\nfunc ghp_() {}\n\nvar c = b\n")
		return regexp.MustCompile(`(?s)=== diff.*`).FindString(c.Preview().Shows("var b = [masked]").Hides("func masked").Text)
	}
	if right, wrong := textWith(token("a"), guess), textWith(token("z"), strings.Repeat("w3Ky", 16)); right != wrong {
		t.Errorf("with the right guess:\n%s\nwith a wrong one:\n%s", right, wrong)
	}
}

func TestContextOfBadInputIsBounded(t *testing.T) {
	harness.WithoutRace(t)
	c := grokrig.EmptyCheckout(t)
	commitFiles(c, map[string]string{
		"a.js":       "export function popular() {\n  return 1\n}\n",
		"bundle.js":  "import {popular} from './a';" + strings.Repeat("popular(a.b);", 100_000),
		"lines.js":   strings.Repeat("a\n", 1_000_000),
		"callers.js": "import { popular } from './a'\n" + strings.Repeat("popular()\n", 100_000),
		"renamed.js": indexedLines("import { popular as p%[1]d } from './a'; p%[1]d()", 30_000),
		"same.js":    strings.Repeat("function a() {}\n", 100_000),
		"deep.js":    indexedLines("%[1]*[1]d popular(() => {", 1500),
		"comment.js": strings.Repeat("//\n", 300_000) + strings.Repeat(" a.a\n", 200_000),
	})
	replace(c, "a.js", "return 1", "return a(a.a)")
	replace(c, "lines.js", "a\n", "popular(a)\n")
	replace(c, "comment.js", strings.Repeat(" a.a\n", 5000), strings.Repeat(" a.b\n", 5000))
	p := c.Preview().LeavesOut(nil).Hides("popular(a.b)")
	if calls := strings.Count(p.Text, "| popular()"); calls < 10 || calls > 20 || len(p.Text) > 150_000 {
		t.Errorf("%d calls in %d bytes", calls, len(p.Text))
	}
}

func TestContextLeavesRoomForRequests(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	c.Write("used.go", "package a\n"+indexedLines("func used%d() {\n"+strings.Repeat("\tstep()\n", 30)+"}", 1000))
	c.Commit()
	c.Write("a.go", "package a\n"+indexedLines("var _ = used%d() // "+strings.Repeat("wide ", 55), 1000))
	if p := c.Preview().Shows("| func used0() {"); len(p.Text) > 350_000 {
		t.Errorf("%d bytes", len(p.Text))
	}
}

func TestContextLocatesAFindingInACaller(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("needs_attention", grokrig.FaultAt("high", "main.go", 4, "Total(1, 0)")))
	d.Repo.Write("main.go", "package till\n\nfunc main() {\n\tTotal(1, 0)\n}\n")
	d.Repo.Git("add", "main.go")
	d.Repo.Git("commit", "--message=Call")
	if got := d.Do("grok_review", nil).Findings; len(got) != 1 || got[0].Location != "confirmed" {
		t.Errorf("got %+v", got)
	}
}

func TestGrokCanAskForASymbol(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	for name, text := range map[string]string{
		"store/store.py": "class Store:\n    def fetch(self):\n        return 'stored'\n",
		"cache/cache.py": "class Cache:\n    def fetch(self):\n        return 'cached'\n",
		"user.py":        "def show(store: Store):\n" + indexedLines("    store.fetch(%d)", 1000),
		"private.py":     "class Store:\n    def fetch(self): return 'canary'\n",
		".grokignore":    "private.py\n",
	} {
		d.Repo.Write(name, text)
		d.Repo.Git("add", name)
	}
	d.Repo.Git("commit", "--message=Add")
	answer := func(path, query string) string {
		d.Model.Script(grokrig.Requesting("symbol", path, query), grokrig.Judging("approve"))
		d.Do("grok_review", harness.Object{"focus": path + " " + query})
		prompt := d.LastPrompt()
		check.Text(t, string(prompt.Schema), `"symbol"`)
		_, added, _ := strings.Cut(prompt.Text, "=== round 2")
		check.Absent(t, "the answer", added, "canary", "fetch(100)")
		return added
	}
	check.Text(t, answer("", "fetch"), "2 definitions", "3|         return 'stored'", "'cached'", "1| def show", "2|     store.fetch(0)")
	check.Absent(t, "the answer", answer(".", "Store.fetch()"), "cached")
	check.Absent(t, "the answer", answer("cache", "fetch"), "stored")
	check.Absent(t, "the answer", answer(".", "Total"), "func Total") // which the first round has
	check.Text(t, answer(".", "absent"), "0 definitions")
	check.Text(t, answer("../", "fetch"), "refused: symbol")
}
