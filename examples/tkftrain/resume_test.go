package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ramus-phylo/ramus/examples/cli/clitest"
)

const asProgram = "TKFTRAIN_TEST_AS_PROGRAM"

// TestMain lets a test start this binary as tkftrain, to have a process to kill.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

func TestKilledRunResumes(t *testing.T) {
	input := clitest.Input(t, "genes.fa", dna+">c\nTTGACCGATAGGCTAAC\n>d\nTTGACGATAGGCCTAAC\n")
	args := []string{input, "--model", "mixture", "--method", "adam", "--batch-size", "1", "--max-iter", "60", "--seed", "1", "--out"}
	whole := clitest.Run(t, program, append(args, filepath.Join(t.TempDir(), "whole"))...).Want(0)

	out := filepath.Join(t.TempDir(), "killed")
	child := exec.CommandContext(t.Context(), os.Args[0], append(args, out)...)
	child.Env = append(os.Environ(), asProgram+"=1")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- child.Wait() }()
	for running := true; running; {
		select {
		case <-ended:
			running = false
		case <-time.After(time.Millisecond):
			if _, err := os.Stat(filepath.Join(out, "checkpoint")); err == nil {
				_ = child.Process.Kill() // it may have just ended
			}
		}
	}

	clitest.Run(t, program, append(args, out, "--resume", "--batch-size", "2")...).Want(1, "--batch-size was '1', and is now '2'")
	resumed := clitest.Run(t, program, append(args, out, "--resume")...).Want(0)
	for _, name := range []string{"model.json", "pairs.tsv", "diagnostics.tsv", "diagnostics.svg"} {
		if resumed.File(name) != whole.File(name) {
			t.Errorf("%s differs from that of an unbroken run", name)
		}
	}
}

func TestWarmStart(t *testing.T) {
	first := clitest.Pipe(t, program, dna, "-", "--model", "mixture", "--components", "2", "--max-iter", "2").Want(0, "TKF92 mixture")
	run := clitest.Pipe(t, program, dna, "-", "--init", first.Path("model.json"), "--model", "mixdom", "--max-iter", "2").Want(0, "MixDom", "mu_2")
	if header, _, _ := strings.Cut(run.File("diagnostics.tsv"), "\n"); !strings.Contains(header, "domain.drift") || strings.Contains(header, "mu_3") {
		t.Errorf("the diagnostics are %s", header)
	}
	clitest.Pipe(t, program, dna, "-", "--init", run.Path("model.json"), "--model", "tkf92").Want(1, "richer model")
}
