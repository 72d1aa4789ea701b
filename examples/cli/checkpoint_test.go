package cli_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/spf13/pflag"
)

// walker logs ten random steps with a checkpoint after every third. If step
// stop comes, it returns end instead.
func walker(stop byte, end error) cli.Program {
	p := doing(nil)
	p.Resumable = true
	p.Setup = func(flags *pflag.FlagSet) cli.Job {
		scale, input := flags.Float64("scale", 1, ""), flags.String("input", "-", "")
		return func(_ context.Context, r *cli.Run) error {
			if _, err := cli.Read(r, *input, io.ReadAll); err != nil {
				return err
			}
			*input = "changed by the job"
			rows, step := r.LogTable("rows.tsv", "step", "x"), byte(0)
			if state := r.Resumed(); state != nil {
				step = state[0]
				r.Printf("from step %d\n", step)
			}
			for ; step < 10; step++ {
				if step == stop {
					return end
				}
				rows.Row(step, *scale*r.Rand(uint64(step)).Float64())
				if step%3 == 2 {
					if err := r.Checkpoint([]byte{step + 1}); err != nil {
						return err
					}
				}
			}
			return nil
		}
	}
	return p
}

func TestResumeMatchesUnbrokenRun(t *testing.T) {
	whole := walker(99, nil)
	want := clitest.Run(t, whole, "--seed", "5").Want(0).File("rows.tsv")
	for stop := range byte(11) {
		for _, end := range []error{context.Canceled, errors.New("crash")} {
			o := clitest.Run(t, walker(stop, end), "--seed", "5")
			args := []string{"--out", o.Dir, "--resume", "--threads", "1"}
			if stop < 3 {
				args = append(args, "--seed", "5") // nothing had reached the disk
			} else {
				write(t, o.Path("rows.tsv"), o.File("rows.tsv")+"torn\t0.")
			}
			clitest.Run(t, walker(9, end), args...)
			if got := clitest.Run(t, whole, args...).Want(0, "from step 9").File("rows.tsv"); got != want {
				t.Fatalf("after %v at step %d:\n%s\nwant:\n%s", end, stop, got, want)
			}
		}
	}
}

func TestResumeRefusals(t *testing.T) {
	input := clitest.Input(t, "in", "data")
	o := clitest.Run(t, walker(7, context.Canceled), "--seed", "5", "--input", input).Want(130, "--resume")
	resume := func(args ...string) clitest.Outcome {
		return clitest.Run(t, walker(99, nil), append(args, "--out", o.Dir, "--resume", "--input", input)...)
	}
	resume("--scale", "2").Want(1, "--scale was '1', and is now '2'")
	resume("--seed", "6").Want(1, "--seed was 5")
	resume("--force").Want(2)
	for path, message := range map[string]string{
		input: "has changed", o.Path("checkpoint"): "damaged", o.Path("rows.tsv"): "shorter", o.Path(".ramus-run"): "cannot read",
	} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		write(t, path, string(text[:len(text)/2]))
		resume().Want(1, message)
		write(t, path, string(text))
	}
	resume().Want(0, "from step 6")
}

func TestResumeVersion1(t *testing.T) {
	dir := t.TempDir()
	for name, text := range contents(t, "testdata/stopped-v1") {
		write(t, filepath.Join(dir, strings.Replace(name, "dot", ".", 1)), text)
	}
	got := clitest.Run(t, walker(99, nil), "--out", dir, "--resume").Want(0, "from step 6", "seed 5").File("rows.tsv")
	if want := clitest.Run(t, walker(99, nil), "--seed", "5").File("rows.tsv"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestLogHoldsWholeLines(t *testing.T) {
	dir := clitest.Run(t, writer("old", nil, "b.txt")).Want(0).Dir
	line := strings.Repeat("x", 1<<20) + "\n"
	clitest.Run(t, doing(func(_ context.Context, r *cli.Run) error {
		_, err := io.WriteString(r.Log("a.txt"), line+"half")
		// This is what a kill would leave.
		if now := contents(t, dir); now["a.txt"] != line || now["summary.json"] != "" || now["b.txt"] != "" {
			t.Errorf("the log has %d bytes, among %d files", len(now["a.txt"]), len(now))
		}
		return err
	}), "--out", dir, "--force").Want(0)
}

// Whatever a stopped run's own files hold, resuming ends well or with a message,
// and a file that is no result stays.
func FuzzResume(f *testing.F) {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join("testdata/stopped-v1", name))
		if err != nil {
			f.Fatal(err)
		}
		return string(text)
	}
	record, checkpoint, rows := read("dotramus-run"), read("checkpoint"), read("rows.tsv")
	f.Add(record, checkpoint)
	f.Add(record, strings.Replace(checkpoint, `"rows.tsv":`, `"rows.tsv":-`, 1))
	f.Add(strings.Replace(record, `"rows.tsv"`, `"../notes.txt"`, 1), checkpoint)
	f.Fuzz(func(t *testing.T, record, checkpoint string) {
		notes := clitest.Input(t, "notes.txt", "mine")
		dir := filepath.Join(filepath.Dir(notes), "out")
		if err := os.Mkdir(dir, 0o777); err != nil {
			t.Fatal(err)
		}
		for name, text := range map[string]string{".ramus-run": record, "checkpoint": checkpoint, "rows.tsv": rows} {
			write(t, filepath.Join(dir, name), text)
		}
		p := doing(func(_ context.Context, r *cli.Run) error {
			r.LogTable("rows.tsv", "step", "x").Row(1, 2)
			return r.Checkpoint([]byte{1})
		})
		p.Resumable = true
		if o := clitest.Run(t, p, "--out", dir, "--resume"); o.Status != 0 && o.Stderr == "" {
			t.Errorf("status %d and no message", o.Status)
		}
		if text, err := os.ReadFile(notes); string(text) != "mine" {
			t.Errorf("a file beside the folder holds %q, %v", text, err)
		}
	})
}
