package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ramus-phylo/ramus/coalescent"
	"github.com/ramus-phylo/ramus/mcmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// A haplotypeSet is a file of coalescent-bench: compatible, variable sites only.
type haplotypeSet struct {
	path  string
	rows  []seq.Sequence
	fasta string // uncompressed, for inPhynite
	data  *coalescent.Phylogeny
}

// eachHaplotypeSet calls do for those of the named sets that the data folder has.
func (b *bench) eachHaplotypeSet(names []string, do func(i int, set haplotypeSet) error) error {
	for i, name := range names {
		path, err := b.data("coalescent-bench/" + name + ".fasta.gz")
		if err != nil {
			b.skip(err.Error())
			continue
		}
		set, err := readHaplotypeSet(path)
		if err == nil {
			err = do(i, set)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func readHaplotypeSet(path string) (set haplotypeSet, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return set, err
	}
	v, err := seq.ReadVariants(strings.NewReader(string(text)), seq.VariantOptions{})
	if err != nil {
		return set, err
	}
	sites, err := coalescent.Filter(v, coalescent.FilterOptions{})
	if err != nil {
		return set, err
	}
	var fasta strings.Builder
	set.path, set.rows = path, v.Alignment().Rows
	if err := seq.WriteFASTA(&fasta, set.rows); err != nil {
		return set, err
	}
	set.fasta = fasta.String()
	set.data, err = sites.Phylogeny()
	return set, err
}

// A trace has a row of ranked times or log sizes for each draw.
type trace [][]float64

func (t trace) afterBurnIn() trace { return t[len(t)/5:] }

// leastESS takes the rows to come from the chains in turn.
func (t trace) leastESS(chains int) float64 {
	least := math.Inf(1)
	for column := range t[0] {
		values := make([][]float64, chains)
		for i, row := range t {
			values[i%chains] = append(values[i%chains], row[column])
		}
		least = min(least, mcmc.ESS(values...))
	}
	return least
}

func (t trace) meanHeight() float64 {
	sum := 0.0
	for _, times := range t {
		sum += times[len(times)-1]
	}
	return sum / float64(len(t))
}

func readRankedTimes(r result, name string) (trace, error) {
	var all trace
	for t, err := range tree.ScanFile(filepath.Join(r.dir, name)) {
		if err != nil {
			return nil, err
		}
		var times []float64
		age := make([]float64, len(t.Nodes))
		for _, v := range t.Postorder() {
			if children := t.Nodes[v].Children; len(children) > 0 {
				age[v] = age[children[0]] + t.Nodes[children[0]].Length
				times = append(times, age[v])
			}
		}
		slices.Sort(times)
		all = append(all, times)
	}
	return all, nil
}

// readLogSizes reads inPhynite's nt.csv, or the bPopSizes columns of a trace.log.
func readLogSizes(r result, name string) (trace, error) {
	all, err := readColumns(r, name, "bPopSizes")
	for _, row := range all {
		for i, size := range row {
			row[i] = math.Log(size)
		}
	}
	return all, err
}

// readColumns reads the columns of a log that start with one of the prefixes, or
// all of a file of commas, which has no header.
func readColumns(r result, name string, prefixes ...string) (trace, error) {
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil {
		return nil, err
	}
	in := csv.NewReader(strings.NewReader(string(text)))
	var header []string
	if filepath.Ext(name) == ".log" {
		in.Comma, in.Comment = '\t', '#'
		if header, err = in.Read(); err != nil {
			return nil, err
		}
	}
	var all trace
	for {
		cells, err := in.Read()
		if err == io.EOF {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		var row []float64
		for i, cell := range cells {
			if header == nil || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(header[i], p) }) {
				value, err := strconv.ParseFloat(cell, 64)
				if err != nil {
					return nil, err
				}
				row = append(row, value)
			}
		}
		all = append(all, row)
	}
}

// An efficiency is what a sampler gave for its CPU time.
type efficiency struct {
	label            string
	draws            int
	ess, cpu, height float64
}

// assess reads a run's output. With one chain it is a peer's, whose first fifth is
// dropped. sizes is empty if they were fixed.
func assess(r result, trees, sizes string, chains int) (efficiency, error) {
	times, err := readRankedTimes(r, trees)
	if err != nil {
		return efficiency{}, err
	}
	traces := []trace{times}
	if sizes != "" {
		logSizes, err := readLogSizes(r, sizes)
		if err != nil {
			return efficiency{}, err
		}
		traces = append(traces, logSizes)
	}
	e := efficiency{label: r.label, cpu: r.cpu, ess: math.Inf(1)}
	for i := range traces {
		if chains == 1 {
			traces[i] = traces[i].afterBurnIn()
		}
		e.ess = min(e.ess, traces[i].leastESS(chains))
	}
	e.draws, e.height = len(traces[0]), traces[0].meanHeight()
	return e, nil
}

func (b *bench) compareEfficiency(title string, runs ...efficiency) {
	rows := [][]string{{title, "draws", "least ESS", "CPU s", "ESS per CPU s", "ramus's ratio", "mean TMRCA"}}
	for _, e := range runs {
		rows = append(rows, []string{
			e.label, strconv.Itoa(e.draws), figure(e.ess), figure(e.cpu), figure(e.ess / e.cpu),
			ratio(runs[0].ess/runs[0].cpu, e.ess/e.cpu), figure(e.height),
		})
	}
	b.table(rows...)
}

// runSkyline measures the whole example program, burn-in and summaries included.
func (b *bench) runSkyline(path string, args ...string) (efficiency, error) {
	program, err := b.build("skyline")
	if err != nil {
		return efficiency{}, err
	}
	const chains = 4
	r, err := b.run(command{label: "ramus", args: append([]string{program, path, "--out", "out", "--seed", "1", "--threads", "1"}, args...)})
	if err != nil {
		return efficiency{}, err
	}
	if slices.Contains(args, "--fixed-size") {
		return assess(r, "out/trees.nex", "", chains)
	}
	return assess(r, "out/trees.nex", "out/trace.log", chains)
}

func inPhynite(program string, set haplotypeSet, cycles, swaps, thin int, model ...string) command {
	return command{label: "inPhynite", files: map[string]string{"in.fasta": set.fasta}, args: append([]string{
		program, "--in_file", "in.fasta", "--out_dir", ".", "--rooted", "0", "--n_global_iters", strconv.Itoa(cycles),
		"--n_tree_iters", strconv.Itoa(swaps), "--sample_every", strconv.Itoa(thin),
	}, model...)}
}

// benchSkyline gives inPhynite its paper's 10,000 swaps a cycle. On n512-N64 it
// does not mix, and is left out.
func benchSkyline(b *bench) error {
	const draws = 3000
	names := []string{"n40-N32", "FIN", "YRI", "n128-N16", "n512-N64"}
	cycles := []int{30_000, 120_000, 90_000, 60_000, 0}
	peer, found := b.peer("inPhynite")
	return b.eachHaplotypeSet(names, func(i int, set haplotypeSet) error {
		args := []string{"--groups", strconv.Itoa(set.data.NumTips() - 1)}
		if cycles[i] > 0 {
			args = append(args, "--samples", strconv.Itoa(draws))
		}
		ours, err := b.runSkyline(set.path, args...)
		if err != nil {
			return err
		}
		runs := []efficiency{ours}
		if found && cycles[i] > 0 {
			r, err := b.run(inPhynite(peer, set, cycles[i], 10_000, cycles[i]/draws, "--infer_nt", "1"))
			if err != nil {
				return err
			}
			theirs, err := assess(r, "trees.nexus", "nt.csv", 1)
			if err != nil {
				return err
			}
			runs = append(runs, theirs)
		}
		b.compareEfficiency(names[i], runs...)
		return nil
	})
}

// A fixedRun thins so little that the ESS stays well below the number of draws.
type fixedRun struct {
	size                  float64
	draws, cycles, sweeps int // ramus's cycles and inPhynite's sweeps for each draw
}

// benchSkylineFixed times the moves alone, as writing a tree costs more than an
// effective sample does. Each side runs twice: for its draws, and for its speed.
func benchSkylineFixed(b *bench) error {
	names := []string{"n32-N4", "n32-N64", "n128-N16", "n512-N4", "n512-N64"}
	runs := []fixedRun{{4, 20_000, 1, 1}, {64, 20_000, 1, 10}, {16, 10_000, 4, 4}, {4, 4000, 3, 3}, {64, 4000, 2, 30}}
	peer, found := b.peer("inPhynite")
	return b.eachHaplotypeSet(names, func(i int, set haplotypeSet) error {
		ours, err := runs[i].ramus(set)
		if err != nil {
			return err
		}
		all := []efficiency{ours}
		if found {
			theirs, err := runs[i].inPhynite(b, peer, set)
			if err != nil {
				return err
			}
			all = append(all, theirs...)
		}
		b.compareEfficiency(names[i], all...)
		return nil
	})
}

func (f fixedRun) ramus(set haplotypeSet) (efficiency, error) {
	chain, err := mcmc.NewChain(set.data, mcmc.Options{FixedSizes: []float64{f.size}, Seed: 1}, 0)
	if err != nil {
		return efficiency{}, err
	}
	times := make(trace, f.draws)
	for i := range times {
		chain.Advance(f.cycles)
		times[i] = chain.Draw().Genealogy.Times
	}
	times = times.afterBurnIn()
	start, repeats := time.Now(), 0
	for ; time.Since(start) < time.Second; repeats++ {
		chain.Advance(len(times) * f.cycles)
	}
	return efficiency{"ramus", len(times), times.leastESS(1), time.Since(start).Seconds() / float64(repeats), times.meanHeight()}, nil
}

// inPhynite returns nothing if the program ignores the size, as the release does.
func (f fixedRun) inPhynite(b *bench, program string, set haplotypeSet) ([]efficiency, error) {
	const timedCycles, timedSwaps = 10, 40_000_000
	model := []string{"--infer_nt", "0", "--nt_init", fmt.Sprint(f.size)}
	sweep := set.data.NumEvents() - 1
	r, err := b.run(inPhynite(program, set, f.draws, f.sweeps*sweep, 1, model...))
	if err != nil {
		return nil, err
	}
	logSizes, err := readLogSizes(r, "nt.csv")
	if err != nil {
		return nil, err
	}
	if logSizes[0][0] != math.Log(f.size) {
		b.skip("inPhynite at a fixed size (this build ignores --nt_init for FASTA input)")
		return nil, nil
	}
	e, err := assess(r, "trees.nexus", "", 1)
	if err != nil {
		return nil, err
	}
	timed, err := b.run(inPhynite(program, set, timedCycles, timedSwaps/timedCycles, timedCycles, model...))
	e.cpu = timed.cpu * float64(e.draws*f.sweeps*sweep) / timedSwaps
	return []efficiency{e}, err
}

// benchSkylineLarge runs on all of the 1000 Genomes mitochondria with no options.
func benchSkylineLarge(b *bench) error {
	path, err := b.data("mtdna/1000g-chrMT.vcf.gz")
	if err != nil {
		return err
	}
	whole, err := b.converge("to convergence", path)
	if err != nil {
		return err
	}
	masking, err := b.converge("reading and masking", path, "--max-cycles", "1", "--chains", "1")
	if err != nil {
		return err
	}
	masking.note = ""
	b.compare("2,534 mitochondria", whole, masking)
	return nil
}

// converge runs the example program until it stops by itself.
func (b *bench) converge(label string, args ...string) (result, error) {
	program, err := b.build("skyline")
	if err != nil {
		return result{}, err
	}
	r, err := b.run(command{label: label, args: append([]string{program, "--seed", "1"}, args...)})
	if err != nil {
		return r, err
	}
	summary, err := readJSON[struct {
		Converged bool
		MinESS    float64 `json:"min_ess"`
	}](r, "skyline-out/summary.json")
	r.note = fmt.Sprintf("converged: %v, least ESS %.0f", summary.Converged, summary.MinESS)
	return r, err
}
