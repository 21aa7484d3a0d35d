format: 1
name: "example"
root: did:key:z6MkwDSNiXB7Rvah1ZkBiN8Wmi7vsaKURBGPmzt5wZVHE9yW
