"""Where each published file comes from: a GitHub repository, a commit and a folder."""

# Origin -> {path under the data folder: SHA-256}. The file has the same name at its origin.
ORIGINS = {
    "chamwen/JPDA/dba993a3212708c5df60229494560ebaae6081e7/data": {
        "coil20/COIL1_vs_COIL2.mat": (
            "8579073db70b133ce9f4c7a0c76ca1d9c54e6d398a955a087ca5a60e3063a316"
        ),
        "digits/MNIST_vs_USPS.mat": (
            "7fbb67f14af7236e18a38dc8a0a836142361e9e720e4b763a5e2db511d306d6c"
        ),
    },
    "aarushkachhawa/Heart-Disease-Detection/597496e12245695a092a6b22f7176bdb6f0ae87e": {
        "heart_disease/processed.cleveland.data": (
            "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8"
        ),
    },
    "hiteshwarsingh1/HeartDisease-Prediction/3d96fa2b6014d37c77ee2ee3a6357c5bd4233b6f": {
        "heart_disease/processed.hungarian.data": (
            "d1ad108f785768cd3d7e82dc522e6f5a61eea93cccfb3a46ee8076f73fc3d796"
        ),
        "heart_disease/processed.switzerland.data": (
            "834a405ccf5b66ab4056bb77794adc8df0b7125186454c0a1d002d33c6c3b314"
        ),
        "heart_disease/processed.va.data": (
            "e7c93d8d0d2acdadfa4c5e8de768e2191e7f618b952e29623f1f0d5949ff6b8f"
        ),
    },
    "jindongwang/transferlearning/73cb050b7e8b969b9d0ebb04a9377aa033043eb2/code/BDA/data": {
        "office_caltech_surf/amazon_SURF_L10.mat": (
            "df32548b994e18d364c99e1f317e1fae100597259f0423a41b90f4f68187bb1f"
        ),
        "office_caltech_surf/Caltech10_SURF_L10.mat": (
            "4f9334c8ced489d5054de97a5fd51a61f017f3bcd1f38c9a85c6d78cb9d7bda5"
        ),
        "office_caltech_surf/dslr_SURF_L10.mat": (
            "44d673c68e1d07b837893aa74dba3b986e4a6cc3fd66f0dd357683bdef059216"
        ),
        "office_caltech_surf/webcam_SURF_L10.mat": (
            "a6a9c78b4b7181dfbb58bcfd351d4ebd737f171c31247b8884948aa156d3f700"
        ),
    },
    "ChristophRaab/stvm/b81d7baa3465df49c97b365d177c12df7e6415d8/data/Reuters": {
        "reuters/org_vs_people_1.mat": (
            "b1b15606db6587bfc29865823a56f0488f74d6cbf38c661afab963a9a81a9f6b"
        ),
        "reuters/org_vs_place_1.mat": (
            "6be2c7ef1823bda2c1d6b19b0f5ff8248b2a704542e943085626ec104e85420a"
        ),
        "reuters/people_vs_place_1.mat": (
            "a518f905101a170e22f1550fa52d5f182c3dd533281ac515b59d04a25c9f181a"
        ),
    },
    "ccsasuke/man/7ac8140b0bb561ac256cea439116b0d59bed5684/data/fdu-mtl": {
        "sentiment/apparel.task.train": (
            "589702d71eded8ca23907acf6e434f203c8c6feb09737106f77f03707641ffc3"
        ),
        "sentiment/apparel.task.test": (
            "8e591ec14fa0e3d26837b9a40c99d3a93b49f47e7a3fbe4d0afe1b4e1dd45439"
        ),
        "sentiment/baby.task.train": (
            "0d884186f3aef0e12dafac0a875887fe631de0df992b15158ab177763882bf57"
        ),
        "sentiment/baby.task.test": (
            "8763bb4b8bbf83b93b6aab03706719fc742fb7d89830a6bd95ea1c2490ea58f7"
        ),
        "sentiment/books.task.train": (
            "40c4c5971165b9e0a509a60472c3bf06c8e1430d4944833141eb3c34d986b65e"
        ),
        "sentiment/books.task.test": (
            "b451ac03e48b599bf35dd1a450158389e1ac9018950e95c631053ac14a5b10ad"
        ),
        "sentiment/dvd.task.train": (
            "47334240d9cef76ac5f15a10f9082c3d2c6e7f9a9bb0478a3800ede2a0300771"
        ),
        "sentiment/dvd.task.test": (
            "762e6e030892375eda4f211be58624a3bb6a07c966901c79b803837d21fca4b5"
        ),
        "sentiment/electronics.task.train": (
            "bb2f28c4a20e3d075dd71ff049970bd445f4d47bcc8404a68eb03850413a8da7"
        ),
        "sentiment/electronics.task.test": (
            "a4d2e7d2a5b8b501a6611e45e1b241aa0d601388b79265cfc94c203cb52f8b8c"
        ),
        "sentiment/kitchen_housewares.task.train": (
            "df5c9e8473b084a6b252dfbb5e074adcaacb9638a882fee3f20d62d747f45d6f"
        ),
        "sentiment/kitchen_housewares.task.test": (
            "86bcc015f7cfa773880951830ac6161dc2b8717e8a69773ca11a5bd6529b2020"
        ),
        "sentiment/music.task.train": (
            "f0b41243475c16391a02e91d87710ed87d68927d4d77f526a3d2369a98ac572e"
        ),
        "sentiment/music.task.test": (
            "54a157c56930b9e587b6b955fe4b2e3258d2f70d0d58ccbbf40a4bfd846ee204"
        ),
        "sentiment/video.task.train": (
            "2867b3e5fffc44132aa61ff49dd608eeacc503b2c9c2133680f0cb4a7a258f3e"
        ),
        "sentiment/video.task.test": (
            "8de7a49ee3001409c9049b1f52949d78c7875cb92e031b43f5cef681dfd341e4"
        ),
    },
    "scikit-adaptation/skada-bench/e04399f55724b1accbed8ae1050e3c6c73fd481a/data/amazon_review": {
        "sentiment400/books_400.mat": (
            "7a53b54f0c0e81e7ee4774d762a927399cede9a802a2409732ba00cc1c23a17a"
        ),
        "sentiment400/dvd_400.mat": (
            "13a71d399f9c7ae57064952979c830455057ffd0a8da73f2c9075338d64d98ce"
        ),
        "sentiment400/elec_400.mat": (
            "f1dd6e01c1eed956d3abe6493a6bb5efc95e6585b8b9b2d856c0c07e12893a35"
        ),
        "sentiment400/kitchen_400.mat": (
            "b1f4e5ddfbd7b37ad2638fccbf83bd8558abf63b3e8d69a9d5bca77b1a49fed5"
        ),
    },
}
