package review

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestReviewWithholdsCredentials(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write(".gitattributes", "vault/* filter=git-crypt\n")
	for _, name := range []string{".env", "deploy.pem", ".env.local"} {
		c.Write(name, "canary in "+name+"\n")
	}
	c.Commit()
	c.Home.WriteFile("outside", "canary\n")
	c.Write(".gitignore", "local.txt\n")
	for _, name := range []string{".env", "sub/.ENV.production", "vault/db", "local.txt"} {
		c.Write(name, "a new canary\n")
	}
	c.Write(".env.example", "PORT=80\n")
	c.Git("rm", "deploy.pem")
	c.Git("mv", ".env.local", "renamed.txt")
	harness.Must(t, os.Symlink("../outside", c.Path("link")))
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Diffs(".gitignore", ".env.example", "link").Hides("canary").LeavesOut(map[string]string{
			".env": "credential", "sub/.ENV.production": "credential", "deploy.pem": "credential", "renamed.txt": "credential",
			"vault/db": "encrypted",
		})
	})
}

func TestReviewWithholdsAFileTakenBackOut(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("dir/b.txt", "moved away\n")
	c.Write("local.txt", "canary\n")
	c.Write("local.bin", "canary two\n")
	c.Commit()
	c.Git("rm", "--cached", "local.txt", "local.bin")
	c.Write(".gitignore", "local.*\n")
	c.Write(".gitattributes", "*.bin filter=lfs\n")
	// Git refuses to say whether dir/b.txt, now behind a link, is ignored.
	harness.Must(t, os.RemoveAll(c.Path("dir")))
	harness.Must(t, os.Symlink("../tmp", c.Path("dir")))
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Hides("canary").Accounts(map[string]string{"local.txt": "missed newly_ignored", "local.bin": "missed newly_ignored"})
	})
}

func TestReviewMasksBothSidesOfADiff(t *testing.T) {
	c := grokrig.NewCheckout(t)
	var secrets []string
	secret := func() string {
		secrets = append(secrets, rand.Text()+rand.Text())
		return secrets[len(secrets)-1]
	}
	lines := []string{"-----BEGIN PRIVATE" + " KEY-----"}
	for range 20 {
		lines = append(lines, secret())
	}
	lines = append(lines, "-----END PRIVATE"+" KEY-----", "after()")
	c.Write("key.go", strings.Join(lines, "\n"))
	c.Write("removed.json", `{"key": "`+strings.Join(lines, `\n`)+`"}`)
	c.Write("client.go", "connect(\"ghp_"+secret()+"\")\n")
	c.Commit()

	lines[10] = secret()
	c.Write("key.go", strings.Join(lines, "\n"))
	c.Write("removed.json", "{}\n")
	c.Write("client.go", "connect(\"xai-"+secret()+"\")\n")
	c.Preview("--focus", "is ghp_"+secret()+" safe?").Shows("> is [masked] safe?")
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Hides(secrets...).Shows("@@ -8,7 +8,7 @@\n", "-[masked]\n+[masked]\n", "23| after()\n", "-connect(\"[masked]\")\n+connect(\"[masked]\")\n")
		for _, sent := range p.Sent {
			if sent.Part == "diff" && sent.Masked == 0 {
				t.Errorf("%s is not listed as masked", sent.Path)
			}
		}
	})
}
