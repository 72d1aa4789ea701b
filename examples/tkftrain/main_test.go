package main

import (
	"math"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/tkf"
)

const (
	dna     = ">a\nACGTTGCAAGCTTAGCATGC\n>b\nACGTTGTAAGCTAGCATGCA\n"
	protein = ">a\nMKVLAAGIVWEHDERPLK\n>b\nMKILSAGWEHNDERPIK\n"
)

func readModel(t *testing.T, run clitest.Outcome) *tkf.Model {
	t.Helper()
	m, err := tkf.ReadModel(strings.NewReader(run.File("model.json")))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestDemoRecoversItsRates(t *testing.T) {
	run := clitest.Run(t, program, "--demo").Want(0, "TKF92 with LG", "Converged")
	// The standard errors are about 5% for μ and 0.015 for r.
	rates := readModel(t, run).Rates()
	if math.Abs(rates.Mu/0.1-1) > 0.2 || math.Abs(rates.R-0.6) > 0.05 || rates.Mu != run.Number("mu") {
		t.Errorf("got %+v", rates)
	}
	if rows := strings.Count(run.File("pairs.tsv"), "\n") - 1; float64(rows) != run.Number("pairs") {
		t.Errorf("the table has %d pairs and the summary %v", rows, run.Number("pairs"))
	}
	if !strings.Contains(run.File("convergence.svg"), "<svg") {
		t.Error("there is no plot")
	}
}

func TestSubstitutionModels(t *testing.T) {
	for _, c := range []struct {
		input, flags, name string
		fitted             bool
	}{
		{dna, "", "HKY85", true},
		{dna, "--subst GTR", "GTR", true},
		{dna, "--subst JC69", "JC69", false},
		{dna, "--subst JC69 --fit-subst", "GTR", true},
		{dna, "--subst WAG --alphabet protein", "WAG", false},
		{dna, "--alphabet protein", "LG", false},
		{protein, "--fit-subst", "GTR", true},
		{protein, "--subst F81 --model tkf91", "F81", true},
		{">a\nATGAAACCCGGG\n>b\nATGAAGGGG\n", "--subst GY94", "GY94", true},
	} {
		m := readModel(t, clitest.Pipe(t, program, c.input, append(strings.Fields(c.flags), "-")...).Want(0))
		other := readModel(t, clitest.Pipe(t, program, strings.ReplaceAll(c.input, "AAG", "CCT"), append(strings.Fields(c.flags), "-")...).Want(0))
		if fitted := m.Subst().Freq(0) != other.Subst().Freq(0); m.Subst().Name() != c.name || fitted != c.fitted {
			t.Errorf("%q gave %s, fitted %v", c.flags, m.Subst().Name(), fitted)
		}
		if tkf91 := strings.Contains(c.flags, "tkf91"); tkf91 != (m.Rates().R == 0) {
			t.Errorf("%q gave r = %v", c.flags, m.Rates().R)
		}
	}
}

func TestScoreOfTheTrainingDataIsItsLikelihood(t *testing.T) {
	file := clitest.Input(t, "globins.fa", protein)
	run := clitest.Run(t, program, file, clitest.Input(t, "alone.fa", ">x\nMKV\n"), "--test", file).Want(0, `Skipped family "alone"`)
	if train, test := run.Number("log_likelihood"), run.Number("test_log_likelihood"); math.Abs(train-test) > 1e-5 {
		t.Errorf("training gave %v and scoring %v", train, test)
	}
}

func TestMessages(t *testing.T) {
	clitest.Pipe(t, program, protein, "-", "--max-iter", "1").Want(0, "1 pair in 1 family", "Not converged after 1 pass,")
	clitest.Pipe(t, program, protein, "-", "--tol", "Inf").Want(2, "finite")
	clitest.Pipe(t, program, protein, "-", "--test", clitest.Input(t, "genes.fa", dna)).Want(1, "genes.fa looks like dna")
	clitest.Pipe(t, program, protein, "-", "--domains", "2").Want(1, "for the model mixdom")
	clitest.Pipe(t, program, protein, "-", "--max-pairs", "0").Want(2, "must be positive")
	clitest.Pipe(t, program, protein, "-", "--subst", "XYZ").Want(1, `"XYZ"`)
	clitest.Pipe(t, program, protein, "-", "--subst", "HKY").Want(1, "dna")
	clitest.Pipe(t, program, dna, "-", "--subst", "WAG").Want(1, "not for dna")
	clitest.Pipe(t, program, ">a\nMKV\n", "-").Want(1, "no family has two sequences")
	clitest.Pipe(t, program, ">big\n"+strings.Repeat("A", tkf.MaxLength+1)+"\n>b\nA\n", "-").Want(1, `"big"`, "limit of 50000")
}
