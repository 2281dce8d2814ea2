// Work is a Go guest whose exports each compute a number from a seed.
package main

import (
	"bytes"
	"encoding/json"
	"hash/fnv"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
)

func main() {}

func sum(data []byte) uint64 {
	runtime.Gosched() // for the collector
	h := fnv.New64a()
	h.Write(data)
	return h.Sum64()
}

//go:wasmexport json
func roundTrip(seed uint64) uint64 {
	type row struct {
		Name   string
		Scores []float64
	}
	random := rand.New(rand.NewPCG(seed, 0))
	rows := make([]row, 50)
	for i := range rows {
		rows[i] = row{"row <" + strconv.Itoa(random.Int()), []float64{random.Float64(), random.NormFloat64()}}
	}
	data, _ := json.Marshal(rows)
	var tree any
	if err := json.Unmarshal(data, &tree); err != nil {
		panic(err)
	}
	data, _ = json.Marshal(tree)
	return sum(data)
}

//go:wasmexport sort
func sort(seed uint64) uint64 {
	numbers := rand.New(rand.NewPCG(seed, 0)).Perm(2000)
	slices.SortFunc(numbers, func(a, b int) int { return a*int(seed+7)%1009 - b*int(seed+7)%1009 })
	return sum(nil) + uint64(numbers[100]<<16+numbers[1000])
}

var page = bytes.Repeat([]byte("sixteen bytes.. "), 4096)

//go:wasmexport hash
func hash(seed uint64) uint64 { return sum(page[seed:]) }

//go:wasmexport copy
func shuffle(seed uint64) uint64 {
	var data [512]byte
	for i := range 10000 {
		copy(data[i%400:], page[(i+int(seed))%16:][:100])
	}
	return sum(data[:])
}

//go:wasmexport recurse
func recurse(seed uint64) uint64 { return fibonacci(20 + seed) }

func fibonacci(n uint64) uint64 {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}
