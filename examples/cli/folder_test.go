package cli_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

// contents returns the text of every file under dir.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			var text []byte
			text, err = os.ReadFile(filepath.Join(dir, name))
			files[name] = string(text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// wantFiles compares the files under dir, but for the summary and the record.
func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := contents(t, dir)
	delete(got, "summary.json")
	delete(got, ".ramus-run")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// writer returns a program that writes text to the named files and returns end.
func writer(text string, end error, names ...string) cli.Program {
	return doing(func(_ context.Context, r *cli.Run) error {
		for _, name := range names {
			_, _ = io.WriteString(r.Create(name), text)
		}
		r.Summary(cli.Results{"converged": true})
		r.Progress(3, 8, "step")
		return end
	})
}

func TestForce(t *testing.T) {
	dir := clitest.Run(t, writer("old", nil, "a.txt", "parts/1", "parts/2"), "--seed", "1").Want(0).Dir
	mine := map[string]string{"notes": "mine", "b.txt": "mine", "parts/mine": "mine"}
	for name, text := range mine {
		write(t, filepath.Join(dir, name), text)
	}
	before := contents(t, dir)

	early := doing(func(context.Context, *cli.Run) error { t.Error("the job ran"); return nil })
	clitest.Run(t, early, "--out", dir).Want(1, "already holds", "--force")
	early.Name = "other"
	clitest.Run(t, early, "--out", dir, "--force").Want(1, "the results of toy")
	clitest.Run(t, writer("new", errors.New("bad input"), "a.txt"), "--out", dir, "--force").Want(1, "bad input")
	clitest.Run(t, writer("new", nil, "a.txt", "c.txt"), "--out", dir, "--force").Want(1, "c.txt", "Outputs")
	clitest.Run(t, doing(func(_ context.Context, r *cli.Run) error {
		_, _ = io.WriteString(r.Log("a.txt"), "header\n")
		r.Write("b.txt", func(io.Writer) error { return errors.New("no space") })
		r.Printf("All is well.")
		return nil
	}), "--out", dir, "--force").Want(1, "b.txt: no space")
	if diff := cmp.Diff(before, contents(t, dir)); diff != "" {
		t.Errorf("failed runs changed the folder:\n%s", diff)
	}

	clitest.Run(t, writer("new", nil, "parts/1"), "--out", dir, "--force").Want(0, ": b.txt, parts/mine\n")
	mine["parts/1"] = "new"
	wantFiles(t, dir, mine)
}

func TestInputsSurviveForce(t *testing.T) {
	first := clitest.Run(t, writer(">s\nACGT\n", nil, "a.txt", "parts/1")).Want(0)
	reader := lister
	reader.Name, reader.Outputs = "toy", []string{"a.txt", "parts/"}
	for _, input := range []string{first.Path("parts/../a.txt"), first.Path("parts")} {
		clitest.Run(t, reader, input, "--out", first.Dir, "--force").Want(1, "is an input")
	}
	reader.Outputs = nil
	clitest.Run(t, reader, first.Path("parts"), "--out", first.Dir, "--force").Want(0)
	wantFiles(t, first.Dir, map[string]string{"parts/1": ">s\nACGT\n"})
}

func TestUnusableFolder(t *testing.T) {
	p := doing(func(context.Context, *cli.Run) error { t.Error("the job ran"); return nil })
	file := clitest.Input(t, "parts", "")
	clitest.Run(t, p, "--out", filepath.Join(file, "out")).Want(1, "cannot write in")
	clitest.Run(t, p, "--out", filepath.Dir(file), "--force").Want(1, "in the way")
}

func TestInterrupted(t *testing.T) {
	o := clitest.Run(t, writer("part", context.Canceled, "a.txt")).Want(130, "step (3 of 8)")
	if s := o.Summary(); s["interrupted"] != true || s["converged"] != false || o.File("a.txt") != "part" {
		t.Errorf("summary %v", s)
	}

	o = clitest.Run(t, writer("whole", nil, "a.txt")).Want(0)
	clitest.Run(t, writer("part", context.Canceled, "a.txt"), "--out", o.Dir, "--force").Want(130, "earlier results are kept")
	wantAside(t, o, "whole", "part")
}

func TestTwoRunsInOneFolder(t *testing.T) {
	dir := t.TempDir()
	o := clitest.Run(t, doing(func(_ context.Context, r *cli.Run) error {
		_, _ = io.WriteString(r.Create("a.txt"), "slow")
		clitest.Run(t, writer("quick", nil, "a.txt"), "--out", dir).Want(0)
		return nil
	}), "--out", dir).Want(1, "set-aside-")
	wantAside(t, o, "quick", "slow")
}

func wantAside(t *testing.T, o clitest.Outcome, kept, aside string) {
	t.Helper()
	got := ""
	for name, text := range contents(t, o.Dir) {
		if strings.HasPrefix(name, "set-aside-") && strings.HasSuffix(name, "/a.txt") {
			got = text
		}
	}
	if o.File("a.txt") != kept || got != aside {
		t.Errorf("the folder holds %q", contents(t, o.Dir))
	}
}
