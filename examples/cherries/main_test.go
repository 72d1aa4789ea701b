package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
	"github.com/ramus-phylo/ramus/tree"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// genes returns a folder with some of a numbered series of DNA pairs.
func genes(t *testing.T, from, to uint64) string {
	dir, truth := t.TempDir(), must(tkf.New(must(ctmc.K80(3)), tkf.RatesForLength(0.1, 0.5, 500)))
	for i := from; i < to; i++ {
		pair, path, err := truth.SimulatePair(rand.New(rand.NewPCG(1, i)), 0.3)
		x, y, err := must(path, err).Rows(pair.X, pair.Y)
		save(t, dir, fmt.Sprint("gene", i, ".fa"), fmt.Sprintf(">x\n%s\n>y\n%s\n", seq.DNA.Decode(must(x, err)), seq.DNA.Decode(y)))
	}
	return dir
}

func save(t *testing.T, dir, name, text string) {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestDemoRecoversItsModel(t *testing.T) {
	run := clitest.Run(t, program, "--demo", "--seed", "1").Want(0, "180 pairs from 60 families", "Converged")
	// The standard errors are about 7% for μ and 0.02 for r.
	m := must(tkf.ReadModel(strings.NewReader(run.File("model.json"))))
	if r := m.Rates(); math.Abs(r.Mu/0.04-1) > 0.21 || math.Abs(r.R-0.6) > 0.06 || r.Mu != run.Number("mu") {
		t.Errorf("got %+v", r)
	}
	fromWAG, fromLG := 0.0, 0.0
	for i, f := range must(ctmc.ReadPAML(strings.NewReader(run.File("model.dat")))).Freqs() {
		fromWAG, fromLG = fromWAG+math.Abs(f-ctmc.WAG().Freq(i)), fromLG+math.Abs(f-ctmc.LG().Freq(i))
	}
	if fromWAG > fromLG/2 || !strings.Contains(run.File("matrix.svg"), "exchangeability") {
		t.Errorf("the frequencies are %v from WAG and %v from LG, or there is no plot", fromWAG, fromLG)
	}
}

func TestShardsOverTwoRoundsGiveTheModelOfOneRun(t *testing.T) {
	a, b := genes(t, 0, 4), genes(t, 4, 10)
	var fit clitest.Outcome
	for round, flags := 0, []string{"count", "--seed", "3"}; round < 2; round++ {
		first, second := clitest.Run(t, program, append(flags, a)...).Want(0), clitest.Run(t, program, append(flags, b)...).Want(0)
		merged := clitest.Run(t, program, "merge", second.Dir, first.Path(countFile)).Want(0, "10 families")
		fit = clitest.Run(t, program, "fit", merged.Dir).Want(0)
		flags = append(flags, "--model", fit.Path("model.json"))
	}
	if whole := clitest.Run(t, program, "fit", "--seed", "3", a, b).Want(0); whole.File("model.json") != fit.File("model.json") {
		t.Errorf("the shards gave %s, and one run %s", fit.File("model.json"), whole.File("model.json"))
	}
}

func TestRefusals(t *testing.T) {
	dir := genes(t, 0, 3)
	one := clitest.Run(t, program, "count", "--seed", "1", dir).Want(0)
	other := clitest.Run(t, program, "count", "--seed", "2", genes(t, 3, 4)).Want(0)
	cut := clitest.Input(t, "cut.counts", one.File(countFile)[:500])
	for _, c := range []struct {
		status int
		phrase string
		args   []string
	}{
		{1, "cut.counts", []string{"fit", cut}},
		{1, "seed is 2", []string{"merge", one.Dir, other.Dir}},
		{1, "given twice", []string{"merge", one.Dir, one.Path(countFile)}},
		{1, "given twice", []string{"count", dir, dir}},
		{1, "gene0.fa", []string{"fit", one.Dir, dir}},
		{1, "gene0.fa", []string{"merge", dir}},
		{1, "need the alignments", []string{"fit", "--classes", "2", one.Dir}},
		{1, "no pair", []string{"fit", "--test", clitest.Input(t, "alone.fa", ">x\nACGT\n"), dir}},
		{2, "already made", []string{"fit", "--rates", "8", one.Dir}},
		{2, "--rates", []string{"count", "--rates", "0", dir}},
		{2, "not both", []string{"fit", "--classes", "2", "--components", "2", dir}},
	} {
		clitest.Run(t, program, c.args...).Want(c.status, c.phrase)
	}
}

func TestABadFamilyStopsTheRunUnlessSkipped(t *testing.T) {
	dir := genes(t, 0, 5)
	save(t, dir, "gene2b.fa", ">x\nACGT\n>y\nAC\n")
	clitest.Run(t, program, "fit", dir).Want(1, "gene2b.fa", "--skip-bad")
	run := clitest.Run(t, program, "fit", "--skip-bad", dir).Want(0, "skipped: 1")
	if run.Number("families") != 5 || run.Number("skipped_families") != 1 || !strings.Contains(run.File("skipped.tsv"), "gene2b.fa") {
		t.Errorf("got %v", run.Summary())
	}
}

func TestMixturesAreWrittenAndScored(t *testing.T) {
	train, test := genes(t, 0, 8), genes(t, 8, 14)
	fit := func(flags ...string) clitest.Outcome {
		run := clitest.Run(t, program, append([]string{"fit", "--seed", "1", "--starts", "1", "--test", test, train}, flags...)...).Want(0)
		if run.Number("test_pairs") != 6 || run.Number("test_log_likelihood") >= 0 {
			t.Errorf("%v gave %v", flags, run.Summary())
		}
		return run
	}
	if m := must(ctmc.ReadMixture(strings.NewReader(fit("--classes", "2").File("model.json")))); m.Len() != 2 || math.Abs(m.MeanRate()-1) > 1e-9 {
		t.Errorf("%d classes of mean rate %v", m.Len(), m.MeanRate())
	}
	if m, ok := must(tkf.ReadProcess(strings.NewReader(fit("--components", "2").File("model.json")))).(*tkf.Mixture); !ok || len(m.Components()) != 2 {
		t.Errorf("got %v", m)
	}
}

func TestIQTREEReadsTheMixture(t *testing.T) {
	run := clitest.Run(t, program, "--demo", "--seed", "1", "--classes", "2", "--starts", "1", "--rounds", "1", "--max-iter", "3").Want(0, "Not converged")
	if nexus := run.File("model.nex"); strings.Count(nexus, "model CHERR") != 3 {
		t.Fatalf("got %s", nexus)
	}
	iqtree, err := exec.LookPath("iqtree2")
	if err != nil {
		t.Skip("iqtree2 is not on the PATH")
	}
	const fasta, newick = ">a\nMKVLAAGIVWEHDERPLK\n>b\nMKILSAGLVWEHNDRPIK\n>c\nMRILSCGLVFEYNDKPIK\n", "(a:0.3,b:0.1,c:0.4);"
	report := must(exec.CommandContext(t.Context(), iqtree, "-s", clitest.Input(t, "in.fa", fasta), "-te", clitest.Input(t, "in.nwk", newick),
		"-mdef", run.Path("model.nex"), "-m", "CHERRIES", "-blfix", "-nt", "1").Output())
	got := must(strconv.ParseFloat(string(regexp.MustCompile(`BEST SCORE FOUND : (\S+)`).FindSubmatch(report)[1]), 64))

	patterns := must(ctmc.NewPatterns(must(seq.ReadAlignment(strings.NewReader(fasta), seq.ReadOptions{})), seq.Protein))
	pruner := must(ctmc.NewPruner(patterns, must(tree.Parse(newick)), 1))
	if want := must(pruner.LogLikelihood(t.Context(), must(ctmc.ReadMixture(strings.NewReader(run.File("model.json")))), nil)); math.Abs(got-want) > 1e-3 {
		t.Errorf("IQ-TREE gives %v, and ramus %v", got, want)
	}
}

func TestStandardInputServesEveryRound(t *testing.T) {
	path := filepath.Join(genes(t, 0, 1), "gene0.fa")
	piped := clitest.Pipe(t, program, string(must(os.ReadFile(path))), "fit", "--seed", "1", "-").Want(0)
	if piped.File("model.json") != clitest.Run(t, program, "fit", "--seed", "1", path).Want(0).File("model.json") {
		t.Error("a pipe and a file gave different models")
	}
}

func TestCountTakesTheModelOfAnyFit(t *testing.T) {
	dir := genes(t, 0, 4)
	for _, mixture := range []string{"--classes=2", "--components=2"} {
		fit := clitest.Run(t, program, "fit", "--seed", "1", "--starts", "1", "--max-iter", "5", mixture, dir).Want(0)
		clitest.Run(t, program, "count", "--model", fit.Path("model.json"), dir).Want(0, "4 pairs")
	}
}

func TestDNAIsNotTakenForProtein(t *testing.T) {
	dir := genes(t, 0, 2)
	clitest.Run(t, program, "count", "--model", "LG", dir).Want(1, "gene0", "looks like DNA")
	clitest.Run(t, program, "count", "--model", "LG", "--alphabet", "protein", dir).Want(0)
	protein := ">x\n" + strings.Repeat("MKVLEWFP", 1000) + "\n>y\n" + strings.Repeat("MKILEWFP", 1000) + "\n"
	clitest.Pipe(t, program, protein, "fit", "--max-iter", "1", "--test", dir, "-").Want(1, "looks like DNA")
	save(t, dir, "protein.fa", protein)
	clitest.Run(t, program, "count", "--skip-bad", dir).Want(0, "look like protein", "Bad families skipped: 2")
}

func TestLonePairsAreReported(t *testing.T) {
	clitest.Run(t, program, "count", genes(t, 0, 2)).Want(0, "2 of the pairs are alone", "--rates 1")
}
