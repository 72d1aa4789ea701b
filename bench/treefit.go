package main

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// A treeFit is a model on a data set, with what a peer needs to fit the same.
type treeFit struct {
	data, model string
	code        string // the genetic code, for codons
	peer        string // IQ-TREE's flags, or lines of PAML's control file
	limit       int    // CPU seconds, for a peer that would run for minutes
}

type treeFitSummary struct {
	LogLikelihood        float64 `json:"log_likelihood"`
	Iterations, Patterns int
	Converged            bool
}

var treeFitHeader = []string{"data", "model", "treefit CPU s", "peer CPU s", "ratio", "treefit lnL", "peer lnL"}

// raceTreeFit runs treefit on one thread and then a peer, whose log-likelihood is
// what score finds in its report file. It returns a row and the ratio.
func (b *bench) raceTreeFit(f treeFit, peer func(alignment, newick string) (command, error), report string, score *regexp.Regexp) ([]string, float64, error) {
	alignment, err := b.data("fit/" + f.data + ".fasta")
	if err != nil {
		return nil, 0, err
	}
	newick := strings.TrimSuffix(alignment, "fasta") + "nwk"
	program, err := b.build("treefit")
	if err != nil {
		return nil, 0, err
	}
	ours := command{args: []string{program, "--threads", "1", "--model", f.model, "--tree", newick, alignment}}
	if f.code != "" {
		ours.args = append(ours.args, "--code", f.code)
	}
	theirs, err := peer(alignment, newick)
	if err != nil {
		return nil, 0, err
	}
	if f.limit > 0 {
		// Unlike a signal, the limit reaches a peer that a wrapper script starts.
		theirs.args = append([]string{"sh", "-c", fmt.Sprintf(`ulimit -t %d; "$@" || true`, f.limit), "sh"}, theirs.args...)
	}
	results, err := b.race(1, ours, theirs)
	if err != nil {
		return nil, 0, err
	}
	s, err := readJSON[treeFitSummary](results[0], "treefit-out/summary.json")
	if err != nil {
		return nil, 0, err
	}
	text, err := os.ReadFile(filepath.Join(results[1].dir, report))
	if err != nil {
		return nil, 0, err
	}
	atLeast, peerScore := ">", "stopped"
	if found := score.FindSubmatch(text); found != nil {
		atLeast, peerScore = "", string(found[1])
	} else if f.limit == 0 || results[1].cpu < 0.9*float64(f.limit) {
		return nil, 0, fmt.Errorf("the peer gave no likelihood for %s on %s:\n%s", f.model, f.data, results[1].output)
	}
	return []string{
		f.data, f.model, figure(results[0].cpu), atLeast + figure(results[1].cpu), atLeast + ratio(results[1].cpu, results[0].cpu),
		fmt.Sprintf("%.3f", s.LogLikelihood), peerScore,
	}, results[1].cpu / results[0].cpu, nil
}

func benchIQTREE(b *bench) error {
	iqtree, found := b.peer("iqtree2", "iqtree")
	if !found {
		return nil
	}
	const everyday = 4 // the first fits, which the mean is over
	rows, ratios := [][]string{treeFitHeader}, []float64{}
	for _, f := range []treeFit{
		{data: "laurasiatherian", model: "GTR+FO+G4", peer: "-me 0.0001"},
		{data: "flu_h1", model: "GTR+FO+G4", peer: "-me 0.0001"},
		{data: "chloroplast", model: "LG+G4", peer: "-me 0.0001"},
		{data: "mt_primates", model: "GY+F3X4", code: "2", peer: "-me 0.0001 -st CODON2"},
		{data: "lysin", model: "GY+F3X4", peer: "-me 0.0001 -st CODON"},
		{data: "vertebrates17", model: "GTR+FO+R3", peer: "-me 0.0001"},
		{data: "chloroplast_1k", model: "LG+C10+G4", peer: "-me 0.01 -mwopt"},
		{data: "chloroplast_1k", model: "GTR20+FO", peer: "-me 1", limit: 40},
	} {
		row, times, err := b.raceTreeFit(f, func(alignment, newick string) (command, error) {
			flags := strings.Fields(f.peer + " -nt 1 -seed 1 -keep-ident -pre out")
			return command{args: append([]string{iqtree, "-s", alignment, "-te", newick, "-m", f.model}, flags...)}, nil
		}, "out.log", regexp.MustCompile(`BEST SCORE FOUND : (\S+)`))
		if err != nil {
			return err
		}
		rows, ratios = append(rows, row), append(ratios, times)
	}
	b.table(rows...)
	b.printf("Geometric mean of the first %d ratios: %s\n", everyday, figure(stat.GeometricMean(ratios[:everyday], nil)))
	return nil
}

func benchPAML(b *bench) error {
	baseml, hasBaseml := b.peer("baseml")
	codeml, hasCodeml := b.peer("codeml")
	if !hasBaseml || !hasCodeml {
		return nil
	}
	const (
		limit = 10
		gtr   = "model=7 nhomo=1 "
		gamma = "fix_alpha=0 alpha=0.5 ncatG=4 "
		flat  = "fix_alpha=1 alpha=0 "
		codon = flat + "method=1 seqtype=1 model=0 NSsites=0 fix_omega=0 omega=0.4 "
	)
	rows := [][]string{treeFitHeader}
	for _, f := range []treeFit{
		{data: "vertebrates17", model: "JC", peer: flat + "method=0 model=0"},
		{data: "vertebrates17", model: "K80", peer: flat + "method=0 model=1"},
		{data: "vertebrates17", model: "F81+FO", peer: flat + "method=0 model=2 nhomo=1"},
		{data: "vertebrates17", model: "HKY+FO", peer: flat + "method=0 model=4 nhomo=1"},
		{data: "vertebrates17", model: "GTR+FO", peer: gtr + flat + "method=0"},
		{data: "vertebrates17", model: "GTR+FO+G4", peer: gtr + gamma + "method=0"},
		{data: "laurasiatherian", model: "GTR+FO+G4", peer: gtr + gamma + "method=1"},
		{data: "flu_h1", model: "GTR+FO+G4", peer: gtr + gamma + "method=1"},
		{data: "lysin", model: "GY+F1X4", peer: codon + "icode=0 CodonFreq=1"},
		{data: "lysin", model: "GY+F3X4", peer: codon + "icode=0 CodonFreq=2"},
		{data: "lysin", model: "GY+F3X4ML", peer: codon + "icode=0 CodonFreq=2 estFreq=1"},
		{data: "lysin", model: "GY+F", peer: codon + "icode=0 CodonFreq=3"},
		{data: "mt_primates", model: "GY+F3X4", code: "2", peer: codon + "icode=1 CodonFreq=2"},
		{data: "mt_primates", model: "GY+F", code: "2", peer: codon + "icode=1 CodonFreq=3"},
	} {
		f.limit = limit
		row, _, err := b.raceTreeFit(f, func(alignment, newick string) (command, error) {
			files, err := pamlFiles(alignment, newick, f.peer)
			if strings.HasPrefix(f.peer, codon) {
				return command{args: []string{codeml, "run.ctl"}, files: files}, err
			}
			return command{args: []string{baseml, "run.ctl"}, files: files}, err
		}, "out", regexp.MustCompile(`lnL\(.*\):\s*(-\d+\.\d{4})`))
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	b.table(rows...)
	return nil
}

// pamlFiles gives the sequences short names, since PAML reads a leading digit as
// the number of a row.
func pamlFiles(alignment, newick, settings string) (map[string]string, error) {
	text, err := os.ReadFile(alignment)
	if err != nil {
		return nil, err
	}
	a, err := seq.ReadAlignment(bytes.NewReader(text), seq.ReadOptions{Name: alignment})
	if err != nil {
		return nil, err
	}
	t, err := tree.ReadFile(newick)
	if err != nil {
		return nil, err
	}
	rows, err := seq.MatchNames(t.TipNames(), a.Rows)
	if err != nil {
		return nil, err
	}
	var phylip strings.Builder
	fmt.Fprintln(&phylip, len(a.Rows), a.Columns())
	for i, v := range t.Tips() {
		t.Nodes[v].Label = fmt.Sprint("s", i)
		fmt.Fprintf(&phylip, "s%d  %s\n", i, a.Rows[rows[i]].Letters)
	}
	control := "seqfile=in.phy treefile=in.nwk outfile=out runmode=0 clock=0 cleandata=0 getSE=0 RateAncestor=0 " +
		"Small_Diff=1e-6 fix_blength=0 fix_kappa=0 kappa=2 " + settings + " "
	return map[string]string{
		"in.phy": phylip.String(), "in.nwk": fmt.Sprintf("%d 1\n%s\n", len(a.Rows), t),
		"run.ctl": strings.NewReplacer(" ", "\n", "=", " = ").Replace(control),
	}, nil
}

// benchTreeSize fits GTR+G4 to simulated DNA of growing size.
func benchTreeSize(b *bench) error {
	program, err := b.build("treefit")
	if err != nil {
		return err
	}
	rows := [][]string{{"tips", "sites", "patterns", "E-steps", "converged", "CPU s", "peak MB", "ns per tip, pattern and step"}}
	for _, size := range [][2]int{{1250, 1000}, {2500, 1000}, {5000, 1000}, {50, 25000}, {50, 100000}} {
		files, err := simulateGenes(size[0], size[1])
		if err != nil {
			return err
		}
		results, err := b.race(1, command{args: []string{program, "--threads", "1", "--tree", "in.nwk", "in.fa"}, files: files})
		if err != nil {
			return err
		}
		s, err := readJSON[treeFitSummary](results[0], "treefit-out/summary.json")
		if err != nil {
			return err
		}
		cpu := results[0].cpu
		rows = append(rows, strings.Fields(fmt.Sprintln(size[0], size[1], s.Patterns, s.Iterations, s.Converged,
			figure(cpu), math.Round(results[0].peakMB), figure(1e9*cpu/float64(size[0]*s.Patterns*s.Iterations)))))
	}
	b.table(rows...)
	return nil
}

// joinAtRandom returns a tree with its tips first, and exponential branch lengths.
func joinAtRandom(rng *rand.Rand, tips int, meanLength float64) *tree.Tree {
	t := &tree.Tree{Nodes: make([]tree.Node, 2*tips-1), Root: 2*tips - 2}
	var loose []int
	for v := range t.Nodes {
		n := &t.Nodes[v]
		n.Label, n.Length, n.HasLength = fmt.Sprint("n", v), meanLength*rng.ExpFloat64(), true
		for v >= tips && len(n.Children) < 2 {
			i, last := rng.IntN(len(loose)), len(loose)-1
			n.Children = append(n.Children, loose[i])
			loose[i], loose = loose[last], loose[:last]
		}
		loose = append(loose, v)
	}
	return t
}

// simulateGenes evolves DNA under K80+G4 on a tree of random joins.
func simulateGenes(tips, sites int) (map[string]string, error) {
	const kappa, alpha, meanLength = 4, 0.5, 0.03
	rng := rand.New(rand.NewPCG(1, 2))
	t := joinAtRandom(rng, tips, meanLength)
	model, err := ctmc.K80(kappa)
	if err != nil {
		return nil, err
	}
	rates, err := ctmc.GammaRates(alpha, 4)
	if err != nil {
		return nil, err
	}
	mixture, err := model.Mixture().WithRates(rates, nil)
	if err != nil {
		return nil, err
	}
	rows, err := mixture.Simulate(rng, t, sites)
	if err != nil {
		return nil, err
	}
	var fasta strings.Builder
	for v, row := range rows[:tips] {
		fmt.Fprintf(&fasta, ">%s\n%s\n", t.Nodes[v].Label, seq.DNA.Decode(row))
	}
	return map[string]string{"in.fa": fasta.String(), "in.nwk": t.String()}, nil
}
