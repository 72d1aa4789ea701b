package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// readArchive returns the text of each file in a .tar.gz, by its path.
func readArchive(name string) (map[string]string, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeReg {
			text, err := io.ReadAll(archive)
			if err != nil {
				return nil, err
			}
			files[header.Name] = string(text)
		}
	}
}

// simulatedFamilies returns the files of each family in the ancestors' archive.
func simulatedFamilies(archive string) (families []map[string]string, err error) {
	files, err := readArchive(archive)
	for i := 1; files[fmt.Sprintf("ancestors/fam%02d/tree.nwk", i)] != ""; i++ {
		family := map[string]string{}
		for _, name := range []string{"tree.nwk", "alignment.fa", "leaves.fa", "ancestors.fa"} {
			family[name] = files[fmt.Sprintf("ancestors/fam%02d/%s", i, name)]
		}
		families = append(families, family)
	}
	return families, err
}

// rowsByName reads FASTA.
func rowsByName(text string) (map[string]string, error) {
	rows := map[string]string{}
	for family, err := range seq.ScanFamilies(strings.NewReader(text), seq.ReadOptions{}) {
		if err != nil {
			return nil, err
		}
		for _, row := range family.Rows {
			rows[row.Name] = row.Letters
		}
	}
	return rows, nil
}

// bestResidues reads a table whose rows are a node, a column, and at the end the
// probabilities of the amino acids. It returns a row of the best for each node.
func bestResidues(table string) map[string]string {
	const letters = 20
	var header []string
	rows := map[string][]byte{}
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < letters || line[0] == '#' {
			continue
		} else if header == nil {
			header = fields
			continue
		}
		best, top := byte('-'), 0.0
		for i := len(fields) - letters; i < len(fields); i++ {
			if p, _ := strconv.ParseFloat(fields[i], 64); p > top { // NA gives 0
				best, top = header[i][len("p_")], p
			}
		}
		rows[fields[0]] = append(rows[fields[0]], best)
	}
	best := map[string]string{}
	for node, row := range rows {
		best[node] = string(row)
	}
	return best
}

// An ancestorScore sums over families.
type ancestorScore struct {
	cpu, accuracy           float64
	wrongCells, lengthError int
}

// add scores the gaps of called, and the residues of best at all but the root.
// Without best, the rows need not be in the true columns.
func (s *ancestorScore) add(truth, called, best map[string]string) {
	length := func(row string) int { return len(row) - strings.Count(row, "-") }
	right, residues := 0, 0
	for node, row := range truth {
		difference := length(called[node]) - length(row)
		s.lengthError += max(difference, -difference)
		for i := 0; best != nil && i < len(row); i++ {
			if (row[i] == '-') != (called[node][i] == '-') {
				s.wrongCells++
			}
			if row[i] != '-' && node != "ROOT" {
				if residues++; i < len(best[node]) && best[node][i] == row[i] {
					right++
				}
			}
		}
	}
	s.accuracy += float64(right) / float64(max(residues, 1))
}

// addRun scores what a program left: its ancestors, its table of posteriors, or both.
func (s *ancestorScore) addRun(r result, truth map[string]string, ancestors, table string) error {
	var called, best map[string]string
	if table != "" {
		text, err := os.ReadFile(filepath.Join(r.dir, table))
		if err != nil {
			return err
		}
		best = bestResidues(string(text))
	}
	if ancestors == "" { // a residue in every column
		called = map[string]string{}
		for node, row := range truth {
			called[node] = strings.Repeat("X", len(row))
		}
	} else if text, err := os.ReadFile(filepath.Join(r.dir, ancestors)); err != nil {
		return err
	} else if called, err = rowsByName(string(text)); err != nil {
		return err
	}
	s.cpu += r.cpu
	s.add(truth, called, best)
	return nil
}

func benchAncestors(b *bench) error {
	archive, err := b.data("ancestors/ancestors.tar.gz")
	if err != nil {
		return err
	}
	families, err := simulatedFamilies(archive)
	if err != nil {
		return err
	}
	program, err := b.build("ancestors")
	if err != nil {
		return err
	}
	type entry struct {
		label            string
		args             []string
		ancestors, table string
		ancestorScore
	}
	ours := func(label, method, input, table string) *entry {
		args := []string{program, "--threads", "1", "--seed", "1", "--out", "out", "--tree", "tree.nwk", "--method", method, input}
		return &entry{label: label, args: args, ancestors: "out/ancestors.fa", table: table}
	}
	var entries []*entry
	for _, method := range []string{"gibbs", "elbo", "felsenstein3", "fitch"} {
		entries = append(entries, ours(method, method, "alignment.fa", "out/posteriors.tsv"))
	}
	entries = append(entries, ours("gibbs, unaligned input", "gibbs", "leaves.fa", ""), ours("beam, unaligned input", "beam", "leaves.fa", ""))
	if iqtree, found := b.peer("iqtree2", "iqtree"); found {
		for _, model := range []string{"LG+G4", "LG+G4{1.0}"} {
			flags := strings.Fields("-s alignment.fa -te tree.nwk -blfix -asr -nt 1 -seed 1 -keep-ident -pre out -m " + model)
			entries = append(entries, &entry{label: "IQ-TREE " + model, args: append([]string{iqtree}, flags...), table: "out.state"})
		}
	}
	for _, files := range families {
		truth, err := rowsByName(files["ancestors.fa"])
		if err != nil {
			return err
		}
		for _, e := range entries {
			results, err := b.race(1, command{args: e.args, files: files})
			if err != nil {
				return err
			}
			if err := e.addRun(results[0], truth, e.ancestors, e.table); err != nil {
				return err
			}
		}
	}
	rows := [][]string{{fmt.Sprint(len(families), " families"), "CPU s", "CPU ratio", "error in lengths", "wrong cells", "residue accuracy"}}
	for _, e := range entries {
		row := []string{e.label, figure(e.cpu), ratio(e.cpu, entries[0].cpu), fmt.Sprint(e.lengthError)}
		if e.table != "" {
			row = append(row, fmt.Sprint(e.wrongCells), fmt.Sprintf("%.4f", e.accuracy/float64(len(families))))
		}
		rows = append(rows, row)
	}
	b.table(rows...)
	return nil
}

// benchAncestorSize reconstructs proteins that evolved under TKF92 on growing trees.
func benchAncestorSize(b *bench) error {
	program, err := b.build("ancestors")
	if err != nil {
		return err
	}
	m, err := tkf.New(ctmc.LG(), tkf.RatesForLength(0.03, 0.65, 300))
	if err != nil {
		return err
	}
	rows := [][]string{{"leaves", "columns", "CPU s", "peak MB", "ns per node and column"}}
	for _, leaves := range []int{250, 500, 1000, 2000} {
		rng := rand.New(rand.NewPCG(1, 2))
		t := joinAtRandom(rng, leaves, 0.03)
		var h tkf.History
		for length := 0; length < 280 || length > 320; length = len(h.Alignment.Rows[t.Root].Ungapped().Letters) {
			if h, err = m.SimulateTree(rng, t); err != nil {
				return err
			}
		}
		var fasta strings.Builder
		if err := seq.WriteFASTA(&fasta, h.Tips().Rows); err != nil {
			return err
		}
		results, err := b.race(1, command{
			args:  []string{program, "--threads", "1", "--seed", "1", "--tree", "in.nwk", "in.fa"},
			files: map[string]string{"in.fa": fasta.String(), "in.nwk": t.String()},
		})
		if err != nil {
			return err
		}
		columns, cpu := h.Tips().Columns(), results[0].cpu
		rows = append(rows, strings.Fields(fmt.Sprintln(leaves, columns, figure(cpu), math.Round(results[0].peakMB), figure(1e9*cpu/float64(len(t.Nodes)*columns)))))
	}
	b.table(rows...)
	return nil
}
