package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/examples/cli/clitest"
	"github.com/ramus-phylo/ramus/tree"
)

const fasta = ">oak\nAAAGTTACGT\n>elm(red)\nAACGTTACGT\n>ash\nCCAGTTACGT\n>yew\nCCCGATACGT\n"

func skyline(t *testing.T, input, args string) clitest.Outcome {
	t.Helper()
	return clitest.Pipe(t, program, input, append(strings.Fields(args), "--seed", "1", "-")...)
}

func rows(text string) (cells [][]string) {
	for line := range strings.Lines(text) {
		cells = append(cells, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return cells
}

func TestDemo(t *testing.T) {
	o := clitest.Run(t, program, "--demo", "--seed", "1").Want(0, "Converged", "TMRCA", "years")
	if o.Summary()["converged"] != true || o.Number("min_ess") < 200 || !strings.Contains(o.File("skyline.svg"), "<svg") {
		t.Errorf("summary %v", o.Summary())
	}
	mcc, err := tree.Read(strings.NewReader(o.File("mcc.nex")))
	if err != nil || mcc.NumTips() != int(o.Number("sequences")) {
		t.Errorf("mcc.nex: error %v", err)
	}
}

func TestLogAndTreesHoldTheSameDraws(t *testing.T) {
	o := skyline(t, fasta, "--samples 50 --chains 3 --rate 1e-3").Want(0, "NOT CONVERGED")
	log, count, sum := rows(o.File("trace.log")), 0, 0.0
	if want := "Sample Tree.height Tree.treeLength bPopSizes.1 bPopSizes.2 bPopSizes.3 bGroupSizes.1 bGroupSizes.2 bGroupSizes.3"; strings.Join(log[0], " ") != want {
		t.Fatalf("header %v", log[0])
	}
	for drawn, err := range tree.Scan(strings.NewReader(o.File("trees.nex"))) {
		if err != nil {
			t.Fatal(err)
		}
		count++
		height, _ := strconv.ParseFloat(log[count][1], 64)
		length, _ := strconv.ParseFloat(log[count][2], 64)
		if sum += height; drawn.Name != "STATE_"+log[count][0] || math.Abs(drawn.Length()/length-1) > 1e-6 {
			t.Errorf("tree %s of length %g beside the row %v", drawn.Name, drawn.Length(), log[count])
		}
	}
	if count != 50 || len(log) != 51 || math.Abs(sum/50/o.Number("tmrca_mean")-1) > 1e-9 || o.Number("sites_kept") != 3 {
		t.Errorf("%d trees, %d rows, summary %v", count, len(log)-1, o.Summary())
	}
	if plot := o.File("skyline.svg"); !strings.Contains(plot, "NOT CONVERGED") || !strings.Contains(plot, "years a generation") {
		t.Error("the plot does not say that the run has not converged, and that no generation time was given")
	}
	if masked := rows(o.File("masked.tsv")); len(masked) != 2 || masked[1][0] != "3" || !strings.Contains(o.File("trees.nex"), "'elm(red)'") {
		t.Errorf("masked %v; trees:\n%.300s", masked, o.File("trees.nex"))
	}
}

// Two tips 2 sites apart meet at a time that is Gamma(3, 2 + 1/N).
func TestTwoSequencesInYears(t *testing.T) {
	for _, sampler := range []string{"fast", "paper", "smc"} {
		// A sequence mutates every 100 years, so that 5 individuals are N = 1.
		o := skyline(t, ">a\nAAAAAAAAAA\n>b\nAAAAAAAACC\n", "--rate 1e-3 --generation 20 --fixed-size 5 --samples 2000 --sampler "+sampler).Want(0)
		if got := o.Number("tmrca_mean"); math.Abs(got-100) > 4*100/math.Sqrt(3*o.Number("min_ess")) {
			t.Errorf("%s: mean TMRCA %g, want 100", sampler, got)
		}
	}
}

const vcfHeader = "##fileformat=VCFv4.2\n##contig=<ID=MT,length=10>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc\n"

func TestFormatsAgree(t *testing.T) {
	const args = "--samples 20 --rate 1e-3"
	want := skyline(t, ">a\nAAAAAAAAAA\n>b\nACAAAAAAAA\n>c\nACAAGAAAAA\n", args).Want(0).File("trace.log")
	for input, more := range map[string]string{
		vcfHeader + "MT\t2\t.\tA\tC\t.\t.\t.\tGT\t0\t1\t1\nMT\t5\t.\tA\tG\t.\t.\t.\tGT\t0\t0\t1\n": "",
		">a\n00\n>b\n10\n>c\n11\n": " --length 10",
		"ms 3 1 -t 1\n1 2 3\n\n//\nsegsites: 2\npositions: 0.2 0.5\n00\n10\n11\n": " --length 10 --unrooted",
	} {
		if got := skyline(t, input, args+more).Want(0).File("trace.log"); got != want {
			t.Errorf("other draws from\n%s", input)
		}
	}
}

func TestRefusalsNameTheWayOut(t *testing.T) {
	for _, c := range []struct {
		input, args string
		status      int
		want        string
	}{
		{">a\nACGT\n", "", 1, "at least 2 sequences"},
		{">a\nACGT\n>b\nACG\n", "", 1, "align"},
		{">a\nACGT\n>b\nACGT\n", "", 1, "--fixed-size"},
		{">a\nACGT\n>b\nACGA\n>c\nNNNN\n", "", 1, "--drop-worst 1"},
		{">a\n01\n>b\n10\n", "--rate 1e-8", 1, "--length"},
		{vcfHeader + "MT\t2\t.\tA\tC\t.\t.\t.\tGT\t0/0\t0/1\t1/1\n", "", 1, "heterozygous"},
		{fasta, "--root pine", 1, `"pine" is not among`},
		{fasta, "--groups 4", 1, "1 to 3 groups"},
		{fasta, "--dates names", 1, `"oak": the name does not end in a date`},
		{dated, "--dates names --sampler paper", 1, "fast sampler"},
		{">a|2020\nAACC\n>b|2020\nAACG\n", "--dates names --prior skygrid --cutoff 9", 1, "needs a known rate"},
		{">a\nACGT\n>b\nACGA\n", "--root a", 1, "is no tip"},
		{fasta, "--cutoff 3", 2, "for the skygrid"},
		{fasta, "--rate 0", 2, "--rate"},
		{fasta, "--generation 25", 2, "needs --rate"},
		{fasta, "--sample 5", 2, "--sample"},
	} {
		t.Run(c.want, func(t *testing.T) { skyline(t, c.input, c.args).Want(c.status, c.want) })
	}
}

const dated = ">oak|2020-01-01\nAAAGTTACGT\n>elm|2019-06\nAACGTTACGT\n>ash|2019.0\nCCAGTTACGT\n"

func TestDatesFromATableAndFromNamesAgree(t *testing.T) {
	table := filepath.Join(t.TempDir(), "dates.csv")
	if err := os.WriteFile(table, []byte("strain,date\nash|2019.0,2019.0\noak|2020-01-01,1 Jan 2020\nelm|2019-06,2019-06-XX\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	for prior, column := range map[string]string{"skyline": "bPopSizes.2", "constant": "bPopSizes.1", "skygrid": "skygrid.precision", "exponential": "exponential.growthRate"} {
		args := "--samples 41 --max-cycles 100 --rate 0.1 --prior " + prior + " --dates "
		o := skyline(t, dated, args+"names").Want(0, "2019-01-01 to 2020-01-01; 1 sampled", "Root: median")
		if log := o.File("trace.log"); log != skyline(t, dated, args+table).Want(0).File("trace.log") || !slices.Contains(rows(log)[0], column) {
			t.Errorf("%s: other draws from the table, or no %s in %v", prior, column, rows(log)[0])
		}
		latest := o.Number("root_date_median") + o.Number("tmrca_median")
		if math.Abs(latest-2020-0.5/366) > 1e-9 || math.Abs(o.Number("rate_median")-0.1) > 1e-12 || rows(o.File("skyline.tsv"))[1][5] != "2020-01-01" {
			t.Errorf("%s: summary %v", prior, o.Summary())
		}
	}
}

func TestEqualDatesGiveTheUndatedPosterior(t *testing.T) {
	same := strings.NewReplacer("2019-06", "2020-01-01", "2019.0", "2020-01-01").Replace(dated)
	for _, args := range []string{"--samples 20 --rate 0.1", "--samples 20"} {
		o := skyline(t, same, args+" --dates names").Want(0)
		if o.File("trace.log") != skyline(t, same, args).Want(0).File("trace.log") {
			t.Errorf("%s: other draws with dates", args)
		}
		if known := strings.Contains(args, "rate"); (o.Summary()["rate_median"] != nil) != known || strings.Contains(o.Stdout, "NO TEMPORAL SIGNAL") == known {
			t.Errorf("%s: summary %v", args, o.Summary())
		}
	}
}

func TestWeakDatesGiveNoRate(t *testing.T) {
	o := skyline(t, dated, "--dates names --samples 400").Want(0, "TOO LITTLE TEMPORAL SIGNAL")
	if s := o.Summary(); s["temporal_signal"] != false || s["rate_median"] != nil || s["root_date_median"] != nil || s["tmrca_mean"] != nil {
		t.Errorf("summary %v", s)
	}
	// A narrow prior gives times, but is still no estimate.
	o = skyline(t, dated, "--dates names --samples 400 --rate-median 0.1 --rate-sd 0.1").Want(0, "TOO LITTLE TEMPORAL SIGNAL", "Root: median")
	if s := o.Summary(); s["temporal_signal"] != false || s["rate_median"] != nil || s["root_date_median"] == nil {
		t.Errorf("summary %v", s)
	}
}
