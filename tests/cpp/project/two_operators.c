/* Passes the output of one operator to another, which was compiled apart from it. */
#include <stdio.h>

#include "acl/acl.h"
#include "double_api.h"
#include "swiglu_api.h"

enum { kRows = 2, kColumns = 4096 };

int main(void)
{
    static uint16_t host[kRows][2 * kColumns];
    for (int i = 0; i < kColumns; ++i) {
        /* In f16, the gates are 32, whose SiLU is 32, and the values are 1 and 3. */
        host[0][i] = host[1][i] = 0x5000;
        host[0][kColumns + i] = 0x3c00;
        host[1][kColumns + i] = 0x4200;
    }
    bcast_tensor x = {NULL, BCAST_F16, {2, {kRows, 2 * kColumns}}}, y = {NULL, BCAST_F16, {0, {0}}};
    if (aclInit(NULL) || aclrtSetDevice(0) || swiglu_infer_shape(&x, &y.shape) ||
        aclrtMalloc(&x.data, sizeof host, ACL_MEM_MALLOC_HUGE_FIRST) ||
        aclrtMalloc(&y.data, sizeof host / 2, ACL_MEM_MALLOC_HUGE_FIRST) ||
        aclrtMemcpy(x.data, sizeof host, host, sizeof host, ACL_MEMCPY_HOST_TO_DEVICE) ||
        swiglu_launch(&x, &y, NULL) || double_launch(&y, &y, NULL) || aclrtSynchronizeStream(NULL) ||
        aclrtMemcpy(host, sizeof host, y.data, sizeof host / 2, ACL_MEMCPY_DEVICE_TO_HOST)) {
        return 1;
    }
    printf("%x %x\n", host[0][0], host[0][2 * kColumns - 1]);
    printf("%s: ", bcast_status_name(double_launch(&x, &y, NULL)));
    puts(bcast_last_error());
    return aclrtFree(x.data) || aclrtFree(y.data) || aclrtResetDevice(0) || aclFinalize();
}
