"""Sessions that use every command, reader and writer on the files of fixtures.py.

Each starts with flow.onnx open. A line fails only where it starts with `!`. The fuzzer and the
failing allocator have no shell, so `shell`, `pipe` and `reduce --command` fail there too.
"""

SCRIPTS = {
    "look": """
        help
        help print
        info
        info outputs
        info ops
        info initializers
        info functions
        info devices
        info memory
        info node #2
        list #3
        find scope:net*
        dim batch=2
        shapes
        why y
        cost
        cost scope
        device cpu
        reload
        !lst
        !print nothing
        quit
    """,
    "step": """
        break #2/body/#1 if $iter == 1
        break nan
        display sum(a)
        run
        step 2
        backtrace
        back 3
        finish
        reverse-continue
        info breakpoints
        disable 1
        enable
        delete
        undisplay
        restart
        next
        until #3
        continue
        run a
    """,
    "habits": """
        logging on log.txt
        echo one\\ttwo
        set $limit = [1, 2]
        set $limit[0] = 0
        print /g #0
        print $1[[-1, 0], [true, false, true]] + $limit[1]
        logging off
        tbreak net
        watch a
        clear a
        break #2/body/#1
        condition 3 $iter >= $limit[0]
        ignore 3 1
        reload
        run
        continue
        up
        print $in0
        frame
        down
        commands
        print $iter
        end
        unset $limit
        delete
        source commands.txt
        shell true
        pipe list | cat
        reduce case/ --command 'false {}'
        exit
    """,
    "change": """
        input x=[[1,2,3],[-4,5,6]]
        set a[0, 1:] = 7
        set a[[0, 1], [2, 0]] = [8, 9]
        set --once bias = [1, 0, 1]
        print y
        unset a
        unset
        precision f16 except op:Scan
        run
        precision native
        feed x = y * 0.5
        feed
        run --passes 3
        back 30
        unfeed
        input x=random
        info inputs
    """,
    "tensors": """
        input x.npy
        print/x -a[::-1, ..., 0] // 2 % 3 ** 2
        print softmax(concat(a, a, axis=0) @ transpose(a), 1)
        print where(a > 0 and not isnan(a), i64(a), argmax(a))
        print all
        print all[1]
        stats y axis 1
        labels
        labels classes.json
        labels classes.py
        !labels x.npy
        top 2 y
        heat y[0] as line
        where y > 0
        hist y bins 4
        heat y
        assert shape(y) == [2, 3]
    """,
    "time": """
        profile 1 op --csv times.csv
        profile import profile.json 1
        profile import events.json 1 scope
        bench #2 1
        trace pass.json
    """,
    "diff": """
        input x.npy
        diff f64
        print $other:y
        diff other.onnx --rtol 1e-2
        diff saved.npz
        diff polygraphy.json
    """,
    "pairing": """
        open attention.onnx
        diff renamed.onnx --map names.map
    """,
    "samples": """
        samples samples.npy
        sample 1
        run --all
        diagnose --all
        diff bf16 --all
    """,
    "extract": """
        extract #0..#2 case/
        test case/
        input case/test_data_set_0
        samples case
        dump --outputs outputs/
        diff outputs
    """,
    "faults": """
        open faulty.onnx
        check
        shapes
        diagnose
        !run
        why same
        extract #5 case/
    """,
    "weights": """
        open stored.onnx
        print y
        check
        save copy.onnx
        open --demo
        print argmax(probabilities)
    """,
    "edits": """
        break #2
        edit rename a b
        set bias = [1, 0, 1]
        edit node #0 slope=0.5
        save edited.onnx
        undo
        !reload
        info edits
    """,
    "cuts": """
        open frozen.onnx
        edit outputs + r
        edit inputs r
        edit remove op:Neg
    """,
    "axes": """
        open frozen.onnx
        edit dim x:0=batch
        edit dim batch=2
        edit fold
    """,
    "halves": """
        edit f16 except op:Scan
        undo
        edit bf16 auto --sqnr 55
    """,
    "quantised": """
        open int8.onnx
        input x.npy
        sensitivity float.onnx
        edit restore best 1 from float.onnx
        undo
        edit restore op:QLinearMatMul from float.onnx
    """,
    "repairs": """
        open invalid.onnx
        fix
    """,
    "predict": """
        open columns.onnx
        predict columns.csv
        predict-proba
    """,
    "arrays": """
        input fortran.npy
        input x.npz
        input x*=x.npz:x*
        input x.pb
        input x.safetensors
        input x.bin
        input x.json
        input x.csv
        input wide.tsv
        input x.txt
        set a = x.npy
    """,
    "media": """
        open ports.onnx
        input picture=rgb.png --imagenet
        input picture=inks.jpg --bgr --resize bilinear --layout nchw --scale 1/255 --mean 1,2,3
        !input picture=rgb.png --crop 0.875
        dim width=4
        input picture=rgb.png --crop 0.875 --no-exif
        input picture=rgb.png --letterbox
        input grey=P.bmp
        input bytes=rgb.jpg
        input stereo=pcm.wav
        input rows=float.wav
        dump stereo sound.wav --rate 8000
    """,
    "containers": """
        open ports.onnx
        input named.json
        input two.safetensors
        input words.npy
        input words.pb
        input ids.pb
        input nibbles.pb
        input sequence=sequence.pb
        input optional=optional.pb
        input map=map.pb
        dump words w.npy
        dump words w.csv
        dump words w.pb
        dump nibbles n.safetensors
        dump sequence s.json
        dump optional o.pb
        dump map m.pb
    """,
    "writers": """
        dump y y.npy
        dump y y.pb
        dump y y.raw
        dump y y.csv
        dump y y.png
        dump y as hist y.png
        dump op:Scan scan.npz
        dump op:Scan scan.safetensors
        dump --outputs all.json
    """,
}


def lines_of(script):
    return [line.strip().removeprefix("!") for line in script.strip().splitlines()]
