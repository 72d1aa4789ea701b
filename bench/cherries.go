package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

// plantGenes unpacks some copies of the training genes into a new folder. CherryML
// needs the suffix .txt.
func (b *bench) plantGenes(copies int, suffix string) (dir string, err error) {
	archive, err := b.data("plant/train.tar.gz")
	if err != nil {
		return "", err
	}
	genes, err := readArchive(archive)
	if err != nil {
		return "", err
	}
	if dir, err = b.scratch(); err != nil {
		return "", err
	}
	for name, text := range genes {
		for i := range copies {
			file := fmt.Sprintf("%s_%d%s", strings.TrimSuffix(filepath.Base(name), ".fasta"), i, suffix)
			if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o666); err != nil {
				return "", err
			}
		}
	}
	return dir, nil
}

// benchCherryML learns a matrix from the plant genes on one thread, and scores it
// on held-out genes. Its peer is a script that runs "python -m cherryml".
func benchCherryML(b *bench) error {
	genes, err := b.plantGenes(1, ".fasta")
	if err != nil {
		return err
	}
	program, err := b.build("cherries")
	if err != nil {
		return err
	}
	var commands []command
	for _, flags := range []string{"--method neighbors", "--method fastcherries", "--method ancestors", "--method ancestors --rounds 5"} {
		commands = append(commands, command{label: flags, args: append([]string{program, "fit", "--threads", "1", "--seed", "1", genes}, strings.Fields(flags)...)})
	}
	if peer, found := b.peer("cherryml"); found {
		if genes, err = b.plantGenes(1, ".txt"); err != nil {
			return err
		}
		commands = append(commands, command{
			label: "CherryML", env: []string{"OMP_NUM_THREADS=1"}, files: map[string]string{"lg.txt": labeledRates(ctmc.LG())},
			args: append([]string{peer, "--msa_dir", genes}, strings.Fields(`--output_path rates.txt --cache_dir cache
				--model_name LG --initial_tree_estimator_rate_matrix_path lg.txt --tree_estimator_name FastCherries
				--num_rate_categories 4 --num_iterations 2
				--num_processes_tree_estimation 1 --num_processes_counting 1 --num_processes_optimization 1`)...),
		})
	}
	results, err := b.race(1, commands...)
	if err != nil {
		return err
	}
	for i, r := range results {
		var matrix *ctmc.Model
		if r.label == "CherryML" {
			matrix, err = readLabeledRates(filepath.Join(r.dir, "rates.txt"))
		} else {
			matrix, err = ctmc.Named(filepath.Join(r.dir, "cherries-out", "model.dat"), seq.Protein)
		}
		if err == nil {
			results[i].note, err = b.scoreOnPlants(matrix)
		}
		if err != nil {
			return err
		}
	}
	b.compare("1,000 plant genes", results...)
	return nil
}

// labeledRates returns a rate matrix as CherryML stores it.
func labeledRates(m *ctmc.Model) string {
	letters := strings.Split("ARNDCQEGHILKMFPSTWYV", "")
	text := "\t" + strings.Join(letters, "\t") + "\n"
	for i, row := range slices.Collect(slices.Chunk(m.Rates(), m.Size())) {
		text += letters[i] + " " + strings.Trim(fmt.Sprint(row), "[]") + "\n"
	}
	return text
}

// readLabeledRates gets the frequencies from detailed balance with the first state.
func readLabeledRates(path string) (*ctmc.Model, error) {
	const n = 20
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var rates, exchange []float64
	for field := range strings.FieldsSeq(string(text)) {
		if rate, err := strconv.ParseFloat(field, 64); err == nil {
			rates = append(rates, rate)
		}
	}
	if len(rates) != n*n {
		return nil, fmt.Errorf("%s holds %d rates", path, len(rates))
	}
	freqs := make([]float64, n)
	for i := range freqs {
		freqs[i] = rates[i] / rates[i*n]
	}
	floats.Scale(1/floats.Sum(freqs), freqs)
	for i := range n {
		for j := i + 1; j < n; j++ {
			exchange = append(exchange, rates[i*n+j]/freqs[j])
		}
	}
	return ctmc.New(seq.Protein, exchange, freqs)
}

// scoreOnPlants fits branch lengths and gamma rates to the held-out genes.
func (b *bench) scoreOnPlants(matrix *ctmc.Model) (string, error) {
	var dat strings.Builder
	program, buildErr := b.build("treefit")
	alignment, dataErr := b.data("plant/score.fasta.gz")
	newick, treeErr := b.data("plant/species.nwk")
	if err := errors.Join(buildErr, dataErr, treeErr, ctmc.WritePAML(&dat, matrix)); err != nil {
		return "", err
	}
	r, err := b.run(command{args: []string{program, "--model", "m.dat+G4", "--tree", newick, alignment}, files: map[string]string{"m.dat": dat.String()}})
	if err != nil {
		return "", err
	}
	s, err := readJSON[treeFitSummary](r, "treefit-out/summary.json")
	return fmt.Sprintf("test log-likelihood %.1f", s.LogLikelihood), err
}

// benchCherrySize counts ten times the genes, and ten times the rows, on one thread.
func benchCherrySize(b *bench) error {
	program, err := b.build("cherries")
	if err != nil {
		return err
	}
	count := func(label, input string) command {
		return command{label: label, args: []string{program, "count", "--threads", "1", "--seed", "1", input}}
	}
	var corpora, families []command
	for _, size := range []int{1, 10} {
		genes, err := b.plantGenes(size, ".fasta")
		if err != nil {
			return err
		}
		files, err := simulateGenes(10_000*size, 300)
		if err != nil {
			return err
		}
		family := filepath.Join(b.temp, fmt.Sprint("family", size, ".fa"))
		if err := os.WriteFile(family, []byte(files["in.fa"]), 0o666); err != nil {
			return err
		}
		corpora = append(corpora, count(fmt.Sprint(size, ",000 genes"), genes))
		families = append(families, count(fmt.Sprint(10*size, ",000 rows"), family))
	}
	for _, commands := range [][]command{corpora, families} {
		results, err := b.race(1, commands...)
		if err != nil {
			return err
		}
		b.compare("cherries count", results...)
	}
	return nil
}
